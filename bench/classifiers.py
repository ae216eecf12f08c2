"""Exports the benchmark's image classifiers from PyTorch."""

import warnings
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

import suite

PRETRAINED = {
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}


def pretrained(name: str) -> nn.Module:
    repository, revision = PRETRAINED[name]
    network: nn.Module = timm.create_model(name)
    network.load_state_dict(load_file(hf_hub_download(repository, "model.safetensors", revision=revision)))
    return network.eval()


def seeded(name: str) -> nn.Module:
    """Left as initialised, these networks lose their input within a few blocks, which hides any error."""
    torch.manual_seed(0)
    create = torchvision.models.get_model if name in torchvision.models.list_models() else timm.create_model
    network: nn.Module = create(name).eval()
    for path, parameter in network.named_parameters():
        if path.endswith("layer_scale"):
            parameter.uniform_(0.1, 0.4)
    hooks = []
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            hooks.append(layer.register_forward_pre_hook(calibrate_normalisation))
        elif isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            hooks.append(layer.register_forward_hook(calibrate_weights))
    network(torch.from_numpy(suite.pictures(np.random.default_rng(100), (8, 3, 224, 224))))
    for hook in hooks:
        hook.remove()
    return network


def calibrate_normalisation(layer: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    layer.running_mean, layer.running_var = mean, variance + 0.1 * variance.mean()
    # A positive offset keeps most units active. Without it each layer magnifies rounding errors.
    layer.weight.uniform_(0.5, 1.0)
    layer.bias.uniform_(0.2, 0.8)


def calibrate_weights(layer: nn.Conv2d | nn.Linear, _: object, output: torch.Tensor) -> torch.Tensor:
    """Gives a layer that no normalisation follows an output of about unit spread."""
    assert layer.bias is not None
    axis = 1 if isinstance(layer, nn.Conv2d) else -1
    samples = output.movedim(axis, -1).flatten(0, -2)
    mean = samples.mean(0)
    gain = 1 / torch.maximum((samples - mean).std(), 0.2 * samples.std())
    offset = torch.empty_like(mean).uniform_(0.0, 0.8)
    layer.weight.mul_(gain)
    layer.bias.copy_((layer.bias - mean) * gain + offset)
    return ((output.movedim(axis, -1) - mean) * gain + offset).movedim(-1, axis)


def export(model: suite.Model, path: Path, batch: int, exporter: str) -> None:
    network = pretrained(model.name) if model.name in PRETRAINED else seeded(model.name)
    first, second = (torch.from_numpy(model.feed(seed)["input"]) for seed in (0, 1))
    if suite.error([network(first).numpy()], [network(second).numpy()]) < 100:
        raise SystemExit(f"{model.name}: the output hardly depends on the input")
    dynamo = exporter == "dynamo"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (first.repeat(batch, 1, 1, 1),),
            path,
            input_names=["input"],
            output_names=["logits"],
            opset_version=20 if dynamo else 17,
            dynamo=dynamo,
            external_data=False,
            verbose=False,
        )
