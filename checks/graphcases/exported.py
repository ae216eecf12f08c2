"""Small, seeded networks of many families, as PyTorch's exporters write them."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import torchvision
import transformers
from torch import Tensor, nn

from .case import GraphCase

# A network and its input for each run. The first is the exporter's example; axes that differ between runs stay open.
Recipe = tuple[nn.Module, list[Tensor]]
SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4}


class Applied(nn.Module):
    def __init__(self, network: nn.Module, apply: Callable[[Any, Tensor], Any]) -> None:
        super().__init__()
        self.network, self.how = network, apply

    def forward(self, x: Tensor) -> Any:
        return self.how(self.network, x)


def first_output(kind: str, **config: Any) -> nn.Module:
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    return Applied(network, lambda network, x: network(x)[0])


def tokens() -> list[Tensor]:
    return [torch.randint(2, 50, shape) for shape in ((2, 7), (3, 11))]


def llama() -> Recipe:
    return first_output("llama", vocab_size=50, num_key_value_heads=2, use_cache=False, **SMALL), tokens()


def deberta() -> Recipe:
    relative = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_buckets": 8}
    return first_output("deberta-v2", vocab_size=50, **relative, **SMALL), tokens()


def t5() -> Recipe:
    config = transformers.T5Config(vocab_size=50, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4)
    network = transformers.T5Model(config)
    return Applied(network, lambda network, x: network(x, decoder_input_ids=x[:, :3], use_cache=False)[0]), tokens()


def wav2vec2() -> Recipe:
    front = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3), "num_conv_pos_embeddings": 16}
    return first_output("wav2vec2", **front, **SMALL), [torch.randn(1, 400), torch.randn(1, 333)]


def swin() -> Recipe:
    network = torchvision.models.SwinTransformer([4, 4], 8, [2, 2], [2, 2], [3, 3], num_classes=5)
    return network, [torch.randn(1, 3, 32, 32)]


def decoder() -> Recipe:
    network = nn.Sequential(
        nn.ReflectionPad2d(2),
        nn.Conv2d(3, 8, 3, stride=2, dilation=2),
        nn.GroupNorm(2, 8),
        nn.SiLU(),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.ConvTranspose2d(8, 8, 3, 2, 1, output_padding=1),
        nn.InstanceNorm2d(8, affine=True),
        nn.PReLU(8),
        nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True),
        nn.PixelShuffle(2),
        nn.Upsample(scale_factor=2),
        nn.AvgPool2d(3, 2, 1),
        nn.Mish(),
    )
    return network, [torch.randn(2, 3, 20, 24), torch.randn(3, 3, 17, 31)]


def recurrent() -> Recipe:
    layers = nn.ModuleList([nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True), nn.GRU(12, 5, batch_first=True)])
    return Applied(layers, lambda layers, x: layers[1](layers[0](x)[0])), [torch.randn(1, 5, 4), torch.randn(1, 9, 4)]


class Iterated(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        rows = []
        for i in range(x.size(0)):
            row = x[i]
            while bool(row.abs().sum() < 8):
                row = row * 2
            rows.append(row.flip(0) if bool(row[0] > 0) else row)
        return torch.stack(rows)


def scripted() -> Recipe:
    return torch.jit.script(Iterated()), [torch.randn(2, 3), torch.randn(4, 3)]


def mask_rcnn() -> Recipe:
    detection = torchvision.models.detection
    backbone: Any = nn.Sequential(nn.Conv2d(3, 8, 8, stride=8), nn.Tanh())
    backbone.out_channels = 8
    network = detection.MaskRCNN(
        backbone,
        3,
        min_size=64,
        max_size=96,
        rpn_anchor_generator=detection.anchor_utils.AnchorGenerator(((16, 32),), ((0.5, 1.0),)),
        rpn_post_nms_top_n_test=12,
        box_detections_per_img=3,
        box_roi_pool=torchvision.ops.MultiScaleRoIAlign(["0"], 3, 2),
        mask_roi_pool=torchvision.ops.MultiScaleRoIAlign(["0"], 4, 2),
    )
    return Applied(network, lambda network, x: tuple(network([x])[0].values())), [torch.rand(3, 48, 56)]


def exported(recipe: Callable[[], Recipe], dynamo: bool) -> GraphCase:
    torch.manual_seed(0)
    network, runs = recipe()
    open_axes = [axis for axis in range(runs[0].dim()) if runs[0].size(axis) != runs[-1].size(axis)]
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        path = Path(scratch, "model.onnx")
        torch.onnx.export(
            network.eval(),
            (runs[0],),
            path,
            input_names=["x"],
            opset_version=20 if dynamo else 17,
            dynamo=dynamo,
            dynamic_axes=None if dynamo else {"x": open_axes},
            dynamic_shapes=(dict.fromkeys(open_axes, torch.export.Dim.AUTO),) if dynamo else None,
            verbose=False,
        )
        return GraphCase(onnx.load(path), [[x.numpy()] for x in runs])
