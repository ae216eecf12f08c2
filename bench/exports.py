"""Exports Hugging Face models to ONNX as their users would, by either of PyTorch's exporters."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
import torchvision
import transformers
from torch import Tensor, nn

import suite

GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_WIDTH = 6, 12, 64
YUNET_STRIDES = (8, 16, 32)
YUNET_HEADS = [f"{head}_{stride}" for stride in YUNET_STRIDES for head in ("cls", "obj", "bbox")]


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


def cache_names(layers: int) -> list[str]:
    return [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def cache_of(tensors: tuple[Tensor, ...]) -> transformers.DynamicCache:
    cache = transformers.DynamicCache()
    for layer in range(len(tensors) // 2):
        cache.update(tensors[2 * layer], tensors[2 * layer + 1], layer)
    return cache


def tensors_of(cache: Any) -> list[Tensor]:
    return [x for layer in cache.layers for x in (layer.keys, layer.values)]


class WithCache(nn.Module):
    """A language model whose key-value cache is passed in and out as plain tensors."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = cache_of(past)
        result = self.network(ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True)
        return result.logits, *tensors_of(result.past_key_values)


def language_model(network: Any, heads: int, head_width: int, mask_axis: str) -> Recipe:
    names = cache_names(network.config.num_hidden_layers)
    batch, past, new = 2, 5, 3
    inputs = {
        "input_ids": torch.ones(batch, new, dtype=torch.int64),
        "attention_mask": torch.ones(batch, past + new, dtype=torch.int64),
        "position_ids": torch.arange(past, past + new).repeat(batch, 1),
    } | {f"past.{name}": torch.zeros(batch, heads, past, head_width) for name in names}
    open_axes = {
        "input_ids": {0: "batch", 1: "new"},
        "attention_mask": {0: "batch", 1: mask_axis},
        "position_ids": {0: "batch", 1: "new"},
    } | {f"past.{name}": {0: "batch", 2: "past"} for name in names}
    return Recipe(WithCache(network), inputs, ["logits", *(f"present.{name}" for name in names)], open_axes)


GPT2_CACHE = cache_names(GPT2_LAYERS)


def distilgpt2() -> Recipe:
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return language_model(network, GPT2_HEADS, GPT2_HEAD_WIDTH, "total")


def smollm2() -> Recipe:
    network = transformers.AutoModelForCausalLM.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", revision="12fd25f77366fa6b3b4b768ec3050bf629380bac", dtype=torch.float32
    )
    return language_model(network, network.config.num_key_value_heads, network.config.head_dim, "past + new")


class WithTwoCaches(nn.Module):
    """A decoder that is given its own keys and values, then those of the encoder's result, and returns its own."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        own, encoded = past[: len(past) // 2], past[len(past) // 2 :]
        cache = transformers.EncoderDecoderCache(cache_of(own), cache_of(encoded))
        unread = (torch.zeros(1, 1, 1),)  # the cache stands in for it
        result = self.network(decoder_input_ids=ids, encoder_outputs=unread, past_key_values=cache, use_cache=True)
        return result.logits, *tensors_of(result.past_key_values.self_attention_cache)


def whisper_tiny_decoder() -> Recipe:
    network = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(
        "openai/whisper-tiny", revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
    )
    config = network.config
    names, heads = cache_names(config.decoder_layers), config.decoder_attention_heads
    batch, past, new, width = 2, 5, 3, config.d_model // heads
    inputs = {"input_ids": torch.ones(batch, new, dtype=torch.int64)}
    inputs |= {f"past.{name}": torch.zeros(batch, heads, past, width) for name in names}
    inputs |= {f"encoder.{name}": torch.zeros(batch, heads, config.max_source_positions, width) for name in names}
    open_axes = {"input_ids": {0: "batch", 1: "new"}}
    open_axes |= {f"past.{name}": {0: "batch", 2: "past"} for name in names}
    open_axes |= {f"encoder.{name}": {0: "batch"} for name in names}
    return Recipe(WithTwoCaches(network), inputs, ["logits", *(f"present.{name}" for name in names)], open_axes)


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


class BestBoxes(nn.Module):
    """Turns YuNet's heads into boxes, and keeps those that pass a threshold and that no better one overlaps."""

    def forward(self, image: Tensor, threshold: Tensor, *heads: Tensor) -> tuple[Tensor, Tensor]:
        all_boxes, all_scores = [], []
        for level, stride in enumerate(YUNET_STRIDES):
            kind, presence, box = (head[0] for head in heads[3 * level : 3 * level + 3])
            rows, columns = torch.meshgrid(*(torch.arange(side // stride) for side in image.shape[2:]), indexing="ij")
            centre = (torch.stack([columns, rows], 2).reshape(-1, 2).float() + box[:, :2]) * stride
            half = box[:, 2:].exp() * (stride / 2)
            all_boxes.append(torch.cat([centre - half, centre + half], 1))
            all_scores.append((kind * presence).sqrt().reshape(-1))
        boxes, scores = torch.cat(all_boxes), torch.cat(all_scores)
        likely = torch.where(scores > threshold)[0]
        kept = likely[torchvision.ops.nms(boxes[likely], scores[likely], 0.3)]
        return boxes[kept], scores[kept]


def detector(path: Path) -> None:
    """YuNet for any height and width that are multiples of 32, followed by NonZero and NonMaxSuppression."""
    yunet = onnx.load(suite.MODELS["yunet_n_320"].path())
    image = yunet.graph.input[0]
    image.type.tensor_type.shape.dim[2].dim_param, image.type.tensor_type.shape.dim[3].dim_param = "height", "width"
    heads = {port.name: port for port in yunet.graph.output}
    examples = [torch.rand(*(dim.dim_value for dim in heads[name].type.tensor_type.shape.dim)) for name in YUNET_HEADS]
    del yunet.graph.value_info[:]
    yunet.graph.output.append(image)
    joined = ["image", *(f"head.{name}" for name in YUNET_HEADS)]
    with suite.drafting(path) as draft, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            BestBoxes(),
            (torch.zeros(1, 3, 320, 320), torch.tensor(0.5), *examples),
            draft,
            input_names=[joined[0], "threshold", *joined[1:]],
            output_names=["boxes", "scores"],
            opset_version=yunet.opset_import[0].version,
            dynamo=False,
            dynamic_axes={name: [1] for name in joined} | {"image": [2, 3], "boxes": {0: "n"}, "scores": {0: "n"}},
        )
        tail = onnx.load(draft)
        tail.ir_version = yunet.ir_version
        links = list(zip([image.name, *YUNET_HEADS], joined, strict=True))
        onnx.save(onnx.compose.merge_models(yunet, tail, links, outputs=["boxes", "scores"]), draft)
