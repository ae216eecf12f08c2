"""Exports or fetches the models whose shapes are open, and prints their files. Those in the cache are kept."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

import suite

EXPORTED = {"smollm2": "smollm2", "distilgpt2": "distilgpt2", "whisper_decoder": "whisper_tiny_decoder"}
FETCHED = {
    "piper": (*suite.PIPER, "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "minilm": (*suite.MINILM, "onnx/model.onnx"),
    "minilm_int8": (*suite.MINILM, "onnx/model_quantized.onnx"),
}
IN_4_BITS = ["smollm2_int4", "minilm_int4"]
NAMES = [*EXPORTED, *FETCHED, *IN_4_BITS, "detector"]


def path(name: str) -> Path:
    """Returns the model's file. The libraries are imported only to make it, since that takes seconds."""
    file = suite.made_models() / (f"{EXPORTED[name]}.torchscript.onnx" if name in EXPORTED else f"{name}.onnx")
    if file.exists():
        return file
    if name in FETCHED:
        from huggingface_hub import hf_hub_download

        repository, revision, source = FETCHED[name]
        with suite.drafting(file) as draft:
            shutil.copyfile(hf_hub_download(repository, source, revision=revision), draft)
        return file
    if name in IN_4_BITS:
        to_4_bits(path(name.removesuffix("_int4")), file)
        return file
    import exports

    if name in EXPORTED:
        return exports.exported(getattr(exports, EXPORTED[name]), "torchscript")
    exports.detector(file)
    return file


def to_4_bits(source: Path, file: Path) -> None:
    """ONNX Runtime's quantiser makes it."""
    import onnx
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    quantizer = nbits.MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    with suite.drafting(file) as draft:
        quantizer.model.save_model_to_file(str(draft))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: {' '.join(NAMES)}")
    args = parser.parse_args()
    if unknown := set(args.models) - set(NAMES):
        parser.error(f"no recipe for {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}")
    for name in args.models or NAMES:
        print(path(name), flush=True)


if __name__ == "__main__":
    main()
