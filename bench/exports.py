"""Exports Hugging Face models to ONNX as their users would, by either of PyTorch's exporters."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

import suite

GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_WIDTH = 6, 12, 64
GPT2_CACHE = [f"{layer}.{part}" for layer in range(GPT2_LAYERS) for part in ("key", "value")]


@dataclass
class Recipe:
    network: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str]
    open_axes: dict[str, dict[int, str]]


class FirstOutput(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        first: Tensor = self.network(x)[0]
        return first


class WithCache(nn.Module):
    """A language model whose key-value cache is passed in and out as plain tensors."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(GPT2_LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.network(ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True)
        return result.logits, *(x for layer in result.past_key_values.layers for x in (layer.keys, layer.values))


def distilgpt2() -> Recipe:
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    batch, past, new = 2, 5, 3
    inputs = {
        "input_ids": torch.ones(batch, new, dtype=torch.int64),
        "attention_mask": torch.ones(batch, past + new, dtype=torch.int64),
        "position_ids": torch.arange(past, past + new).repeat(batch, 1),
    } | {f"past.{name}": torch.zeros(batch, GPT2_HEADS, past, GPT2_HEAD_WIDTH) for name in GPT2_CACHE}
    open_axes = {
        "input_ids": {0: "batch", 1: "new"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "new"},
    } | {f"past.{name}": {0: "batch", 2: "past"} for name in GPT2_CACHE}
    return Recipe(WithCache(network), inputs, ["logits", *(f"present.{name}" for name in GPT2_CACHE)], open_axes)


def vit_b_16() -> Recipe:
    network = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    return Recipe(FirstOutput(network), inputs, ["logits"], {"pixel_values": {0: "batch"}})


def whisper_tiny_encoder() -> Recipe:
    network = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    return Recipe(FirstOutput(network), {"input_features": torch.zeros(1, 80, 3000)}, ["last_hidden_state"], {})


def exported(recipe: Callable[[], Recipe], exporter: str) -> Path:
    """Returns the model's file, and makes it if the cache lacks it."""
    path = suite.made_models() / f"{recipe.__name__}.{exporter}.onnx"
    if not path.exists():
        with suite.drafting(path) as draft:
            export(recipe(), draft, exporter == "dynamo")
    return path


def export(recipe: Recipe, path: Path, dynamo: bool) -> None:
    shapes = torch.export.ShapesCollection()
    for name, axes in recipe.open_axes.items():
        shapes[recipe.inputs[name]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    arguments = tuple(recipe.inputs.values())
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            recipe.network.eval(),
            arguments,
            path,
            input_names=list(recipe.inputs),
            output_names=recipe.outputs,
            opset_version=20 if dynamo else 17,
            dynamo=dynamo,
            dynamic_axes=None if dynamo else recipe.open_axes,
            dynamic_shapes=shapes.dynamic_shapes(recipe.network, arguments) if dynamo else None,
            external_data=False,
            verbose=False,
        )
