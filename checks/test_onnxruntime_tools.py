"""What ONNX Runtime's quantisers and optimisers write, with each of their options, against ONNX Runtime."""

import functools
import subprocess
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.linalg import norm
from onnxruntime import quantization
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType

import testenv

WIDTH, HEADS, TOKENS = 64, 4, 12


def pictures(torch):
    nn, functional = torch.nn, torch.nn.functional

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
            self.block = nn.Sequential(
                nn.Conv2d(16, 16, 3, groups=16), nn.ReLU6(), nn.ZeroPad2d(1), nn.Conv2d(16, 16, 1)
            )
            self.up = nn.Sequential(nn.ConvTranspose2d(16, 8, 2, 2), nn.InstanceNorm2d(8), nn.LeakyReLU(0.1))
            self.head = nn.Linear(16, 10)

        def forward(self, x):
            x = self.stem(x)
            x = x + self.block(x) * x.mean((2, 3), keepdim=True).sigmoid()
            left, right = functional.interpolate(x, scale_factor=2).split(8, 1)
            x = functional.avg_pool2d(torch.cat([torch.where(left > right, left, right), self.up(x)], 1), 2)
            return self.head(functional.adaptive_avg_pool2d(x, 1).flatten(1)).softmax(1), x

    return Network(), lambda rng: {"x": rng.normal(size=(1, 3, 16, 16)).astype(np.float32)}


def speech(torch):
    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.head = torch.nn.Conv1d(8, 16, 3), torch.nn.Linear(2 * WIDTH, 32)
            self.lstm = torch.nn.LSTM(16, WIDTH, bidirectional=True)

        def forward(self, x):
            return self.head(self.lstm(self.conv(x).permute(2, 0, 1))[0])

    return Network(), lambda rng: {"x": rng.normal(size=(1, 8, 14)).astype(np.float32)}


def text(torch):
    nn = torch.nn

    class Network(nn.Module):
        """A layer of BERT, written as the optimiser expects it."""

        def __init__(self):
            super().__init__()
            self.words, self.places, self.kinds = (nn.Embedding(100, WIDTH) for _ in range(3))
            self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))
            self.parts = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(4))
            self.feed = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))

        def forward(self, ids, kinds, mask):
            x = self.norms[0](self.words(ids) + self.kinds(kinds) + self.places(torch.arange(TOKENS)[None]))
            q, k, v = (part(x).view(1, TOKENS, HEADS, -1) for part in self.parts[:3])
            penalty = (1.0 - mask.unsqueeze(1).unsqueeze(2).float()) * -10000.0
            scores = q.permute(0, 2, 1, 3) @ k.permute(0, 2, 3, 1) / 4 + penalty
            mixed = (scores.softmax(-1) @ v.permute(0, 2, 1, 3)).permute(0, 2, 1, 3).reshape(1, TOKENS, WIDTH)
            x = self.norms[1](self.parts[3](mixed) + x)
            return self.norms[2](self.feed(x) + x)

    def draw(rng):
        mask = np.arange(TOKENS)[None] < TOKENS - 2
        return {"ids": rng.integers(0, 100, (1, TOKENS)), "kinds": np.zeros((1, TOKENS), int), "mask": mask.astype(int)}

    return Network(), draw


@functools.cache
def exported(make, folder):
    import torch

    torch.manual_seed(0)
    network, draw = make(torch)
    feeds, path = [draw(np.random.default_rng(seed)) for seed in range(5)], folder / f"{make.__name__}.onnx"
    example = tuple(map(torch.tensor, feeds[0].values()))
    torch.onnx.export(network.eval(), example, path, input_names=list(feeds[0]), opset_version=17, dynamo=False)
    return path, feeds


def static(source, path, feeds, **options):
    rest = iter(feeds)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(rest, None)

    extra = {name: options.pop(name) for name in list(options) if name[0].isupper()}
    if options.get("quant_format") == QuantFormat.QOperator:
        options.setdefault("activation_type", QuantType.QUInt8)
    quantization.quantize_static(source, path, Reader(), extra_options=extra, **options)


def dynamic(source, path, feeds, **options):
    extra = {name: options.pop(name) for name in list(options) if name[0].isupper()}
    quantization.quantize_dynamic(source, path, extra_options=extra | {"DefaultTensorType": 1}, **options)


def blocks(source, path, feeds, algorithm=None, **options):
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    model = onnx.version_converter.convert_version(onnx.load(source), 21)
    if algorithm:
        options = {"algo_config": getattr(nbits, algorithm + "WeightOnlyQuantConfig")(**options)}
    quantizer = nbits.MatMulNBitsQuantizer(model, **{"block_size": 32} | options)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def bitsandbytes(source, path, feeds, kind):
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(onnx.load(source), kind, 32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def saved_by_session(source, path, feeds, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, "ORT_ENABLE_" + level)
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options)


def fused(source, path, feeds, in_float16=False, **switches):
    from onnxruntime.transformers import fusion_options, optimizer

    options = fusion_options.FusionOptions("bert")
    vars(options).update(switches)
    model = optimizer.optimize_model(str(source), "bert", HEADS, WIDTH, options, opt_level=0)
    if in_float16:
        model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(path))


def step(tool, **options):
    return functools.partial(tool, **options)


OPERATORS = {"quant_format": QuantFormat.QOperator}
STATIC_SWITCHES = """per_channel reduce_range ActivationSymmetric ForceQuantizeNoInputCheck MatMulConstBOnly
    AddQDQPairToWeight DedicatedQDQPair UseQDQContribOps QDQKeepRemovableActivations CalibMovingAverage""".split()
WIDTHS = [("QUInt8", "QUInt8"), ("QInt16", "QInt16"), ("QUInt16", "QInt8"), ("QUInt8", "QInt4"), ("QUInt16", "QUInt4")]
RECIPES = {
    "static": [static],
    **{f"static {switch}": [step(static, **{switch: True})] for switch in STATIC_SWITCHES},
    **{
        f"static {x} {w}": [step(static, activation_type=QuantType[x], weight_type=QuantType[w], per_channel=True)]
        for x, w in WIDTHS
    },
    "static asymmetric weights": [step(static, WeightSymmetric=False)],
    "static entropy": [step(static, calibrate_method=CalibrationMethod.Entropy)],
    "static, then optimised": [static, step(saved_by_session, level="EXTENDED")],
    "operators": [step(static, **OPERATORS)],
    "operators per_channel": [step(static, per_channel=True, **OPERATORS)],
    "operators forced": [step(static, ForceQuantizeNoInputCheck=True, **OPERATORS)],
    "operators signed": [step(static, activation_type=QuantType.QInt8, **OPERATORS)],
    "dynamic": [dynamic],
    "dynamic unsigned": [step(dynamic, weight_type=QuantType.QUInt8)],
    "dynamic per_channel": [step(dynamic, per_channel=True, reduce_range=True)],
    "dynamic, all products": [step(dynamic, MatMulConstBOnly=False, WeightSymmetric=False)],
    "dynamic, then optimised": [dynamic, step(saved_by_session, level="EXTENDED")],
    **{f"optimised {level}": [step(saved_by_session, level=level)] for level in ("BASIC", "EXTENDED")},
}
FOR_TEXT = {
    **{f"blocks of {bits} bits": [step(blocks, bits=bits)] for bits in (2, 4, 8)},
    "blocks symmetric": [step(blocks, is_symmetric=True, block_size=128)],
    "blocks QDQ": [step(blocks, quant_format=QuantFormat.QDQ)],
    "blocks QDQ, then optimised": [
        step(blocks, quant_format=QuantFormat.QDQ),
        step(saved_by_session, level="EXTENDED"),
    ],
    "blocks of embeddings": [step(blocks, op_types_to_quantize=("MatMul", "Gather"))],
    "blocks HQQ": [step(blocks, algorithm="HQQ", block_size=32)],
    "blocks RTN": [step(blocks, algorithm="RTN")],
    "blocks k-quant": [step(blocks, algorithm="KQuant")],
    "bitsandbytes FP4": [step(bitsandbytes, kind=0)],
    "bitsandbytes NF4": [step(bitsandbytes, kind=1)],
    "fused": [fused],
    "fused in heads": [step(fused, use_multi_head_attention=True)],
    "fused approximately": [step(fused, enable_gelu_approximation=True)],
    "fused with gemm": [step(fused, enable_gemm_fast_gelu=True, enable_bias_gelu=False)],
    "fused in float16": [step(fused, in_float16=True)],
    "fused, then dynamic": [fused, dynamic],
    "fused, then dynamic per_channel": [fused, step(dynamic, per_channel=True)],
}
MODELS = {make.__name__: make for make in (pictures, speech, text)}
CASES = [(model, recipe) for model in MODELS for recipe in RECIPES] + [("text", recipe) for recipe in FOR_TEXT]


def as_written(path, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, feed)


@pytest.mark.parametrize(
    ("model", "recipe"), testenv.cases(CASES, [("speech", "dynamic"), ("text", "fused, then dynamic")])
)
def test_the_tools_file_gives_onnxruntimes_results(model, recipe, tmp_path, tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        original, feeds = exported(MODELS[model], tmp_path_factory.getbasetemp())
        path = original
        for number, tool in enumerate((RECIPES | FOR_TEXT)[recipe]):
            tool(path, path := tmp_path / f"{number}.onnx", feeds[1:])
    floats, theirs = as_written(original, feeds[0]), as_written(path, feeds[0])
    np.savez(tmp_path / "in.npz", **feeds[0])
    command = ["nnc", "run", path, "-input=in.npz", "-output=out.npz"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    # A last bit decides the odd code, after which the engines round independently. Then ours must be as near to float.
    with np.load(tmp_path / "out.npz") as ours:
        for got, want, exact in zip(ours.values(), theirs, floats, strict=True):
            rounds = recipe.startswith(("static", "operators", "dynamic", "fused in float16")) or "then" in recipe
            is_as_near = rounds and norm(got - exact) <= 1.25 * norm(want - exact)
            assert norm(got - want) <= 1e-5 * norm(want) or is_as_near
