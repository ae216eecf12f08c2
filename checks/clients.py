"""Uses a library that was written for ONNX Runtime, and saves its answers: clients.py LIBRARY ENGINE OUT.npz."""

import shutil
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import suite


def optimum(folder):
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    name, revision = suite.MINILM
    tokens = AutoTokenizer.from_pretrained(name, revision=revision)(
        ["A cat sat on the mat.", "Compilers translate programs."], padding=True, return_tensors="pt"
    )
    shutil.copy(hf_hub_download(name, "config.json", revision=revision), folder)
    (folder / "model.onnx").symlink_to(suite.MODELS["minilm"].path())
    model = ORTModelForFeatureExtraction.from_pretrained(folder)
    plain = model(**tokens).last_hidden_state
    model.use_io_binding = True
    return model.session, [plain, model(**tokens).last_hidden_state]


def optimum_generating(folder):
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "distilbert/distilgpt2"
    tokens = AutoTokenizer.from_pretrained(name)("The best way to learn is", return_tensors="pt")
    model = ORTModelForCausalLM.from_pretrained(name, export=True)
    plain = model.generate(**tokens, max_new_tokens=12, do_sample=False)
    model.use_io_binding = True
    return model.session, [plain, model.generate(**tokens, max_new_tokens=12, do_sample=False)]


def piper(folder):
    from piper import PiperVoice, SynthesisConfig

    name, revision = suite.PIPER
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download(name, file + end, revision=revision) for end in ("", ".json")))
    chunks = voice.synthesize(
        "Hello there. This is a second sentence.", SynthesisConfig(noise_scale=0, noise_w_scale=0)
    )
    return voice.session, [chunk.audio_float_array for chunk in chunks]


def rapidocr(folder):
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    page = Image.new("RGB", (480, 160), "white")
    ImageDraw.Draw(page).multiline_text((20, 20), "Invoice 2048\nTotal: 17.50 EUR", "black", font_size=40, spacing=20)
    reader = RapidOCR()
    found = reader(np.asarray(page))
    assert "2048" in found.txts[0]
    return reader.text_rec.session.session, [found.txts, found.scores, found.boxes]


if __name__ == "__main__":
    library, engine, out = sys.argv[1:]
    if engine == "nnc":
        import nnc

        nnc.replace_onnxruntime()
    session, answers = globals()[library](Path(out).parent)
    assert type(session).__module__.startswith(engine)
    np.savez(out, *answers)
