"""Makes the benchmark's ONNX files in a cache folder, and prints that folder.

ResNet-18, ResNet-50 and MiniLM are pretrained, at pinned revisions. The others are torchvision's
architectures with seeded weights. Files that are already there are kept.
"""

from __future__ import annotations

import argparse
import shutil
import sys

import suite


def make(model: suite.Model, batch: int, exporter: str) -> None:
    path = model.path(batch, exporter)
    if path.exists():
        return
    print(f"making {path.name}", file=sys.stderr)
    # The libraries are imported only to make a file, since that takes seconds.
    with suite.drafting(path) as draft:
        if model.name == "minilm":
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(suite.MINILM[0], "onnx/model.onnx", revision=suite.MINILM[1]), draft)
        else:
            import torch

            import classifiers

            with torch.no_grad():
                classifiers.export(model, draft, batch, exporter)


def main() -> None:
    names = [model.name for model in suite.MADE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: {' '.join(names)}")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--exporter", choices=suite.EXPORTERS, default="torchscript")
    args = parser.parse_args()
    if unknown := set(args.models) - set(names):
        parser.error(f"no recipe for {', '.join(sorted(unknown))}; there are {', '.join(names)}")
    for name in args.models or names:
        make(suite.MODELS[name], args.batch, args.exporter)
    print(suite.made_models())


if __name__ == "__main__":
    main()
