"""Hugging Face models, as PyTorch exports them and as ONNX Runtime's tools rewrite them, against ONNX Runtime."""

import importlib

import numpy as np
import onnx
import onnxruntime
import pytest

import models
import nnc
import suite

pytestmark = pytest.mark.exhaustive
by_both_exporters = pytest.mark.parametrize("exporter", suite.EXPORTERS)


@pytest.fixture
def exports():
    """The module, which a quick run does not import, since with PyTorch that takes seconds."""
    return importlib.import_module("exports")


class Pair:
    """One model in both runtimes."""

    def __init__(self, path):
        self.ours, self.theirs = nnc.InferenceSession(path), onnxruntime.InferenceSession(path)

    def run(self, feed):
        outputs = self.ours.run(None, feed)
        assert suite.error(outputs, self.theirs.run(None, feed)) <= 1
        return outputs


@by_both_exporters
def test_vit(exports, exporter):
    pair = Pair(exports.exported(exports.vit_b_16, exporter))
    for batch in (1, 2):
        pair.run({"pixel_values": suite.pictures(np.random.default_rng(batch), (batch, 3, 224, 224))})


@by_both_exporters
def test_whisper_encoder(exports, exporter):
    spectrogram = suite.pictures(np.random.default_rng(0), (1, 1, 80, 3000))[0] / 2
    Pair(exports.exported(exports.whisper_tiny_encoder, exporter)).run({"input_features": spectrogram})


@by_both_exporters
@pytest.mark.parametrize("padding", [[0], [0, 3]], ids=["alone", "padded-batch"])
def test_distilgpt2_generates_from_its_own_cache(exports, exporter, padding):
    pair = Pair(exports.exported(exports.distilgpt2, exporter))
    batch, prompt = len(padding), 7
    ids = np.random.default_rng(0).integers(0, 50000, (batch, prompt))
    mask = (np.arange(prompt) >= np.array(padding)[:, None]).astype(np.int64)
    cache = [np.zeros((batch, exports.GPT2_HEADS, 0, exports.GPT2_HEAD_WIDTH), np.float32)] * len(exports.GPT2_CACHE)
    for _ in range(5):
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, -ids.shape[1] :]
        feed = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
        logits, *cache = pair.run(feed | {f"past.{name}": x for name, x in zip(exports.GPT2_CACHE, cache, strict=True)})
        ids = logits[:, -1:].argmax(axis=2)
        mask = np.concatenate([mask, np.ones_like(ids)], axis=1)


def test_minilm_after_the_transformer_optimiser(tmp_path):
    from onnxruntime.transformers import optimizer  # it imports PyTorch

    minilm, path = suite.MODELS["minilm"], tmp_path / "optimised.onnx"
    models.make(minilm, 1, "torchscript")
    optimizer.optimize_model(str(minilm.path()), "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))
    assert {"Attention", "SkipLayerNormalization", "BiasGelu"} <= {node.op_type for node in onnx.load(path).graph.node}
    feed = minilm.feed(batch=2)
    feed["attention_mask"][1, 50:] = 0
    Pair(path).run(feed)
