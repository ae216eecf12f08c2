"""Code for microcontrollers as users meet it: saved, linked into their own projects, limited and emulated."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser
from onnxruntime import quantization

import testenv

ROOT = Path(__file__).resolve().parent.parent
SHAPE = (1, 3, 24, 24)
NETWORK = """<ir_version: 9, opset_import: ["" : 18]> net (float[1,3,24,24] x) => (float[1,10] y) {
  a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
  r = Relu (a)
  d = Conv <pads = [1, 1, 1, 1], group = 8> (r, w2, b1)
  s = Relu (d)
  p = Conv (s, w3, b1)
  t = Add (p, r)
  u = Relu (t)
  m = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (u)
  c = Conv <strides = [2, 2]> (m, w4)
  v = Relu (c)
  g = GlobalAveragePool (v)
  f = Flatten (g)
  y = Gemm (f, w5, b5)
}"""
WEIGHTS = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (8, 8, 1, 1), "w4": (18, 8, 3, 3)}
WEIGHTS |= {"w5": (18, 10), "b5": (10,)}
SAMPLES = np.random.default_rng(1).standard_normal((8, *SHAPE), np.float32)


def nnc(*arguments):
    return json.loads(subprocess.check_output(["nnc", *arguments, "-json"]))


def refusal(*arguments):
    ended = subprocess.run(["nnc", *arguments], capture_output=True, text=True)
    assert ended.returncode != 0
    return ended.stderr


def result(model, x, *flags):
    np.save(given := Path(model).with_suffix(".npy"), x)
    nnc("run", model, f"-input={given}", "-o", given.with_suffix(".npz"), *flags)
    (y,) = np.load(given.with_suffix(".npz")).values()
    return y


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the network in floats with its profile, as ONNX Runtime quantises it, and that with ports of int8."""
    for tool in ("qemu-system-arm", "arm-none-eabi-gcc"):
        shutil.which(tool) or pytest.skip(f"{tool} is not on PATH")
    path, random = tmp_path_factory.mktemp("devices"), np.random.default_rng(0)
    model = parser.parse_model(NETWORK)
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, np.float32) / 4, name))
    onnx.save(model, path / "float.onnx")
    (path / "samples").mkdir()
    for i, x in enumerate(SAMPLES):
        np.save(path / "samples" / f"{i}.npy", x)
    nnc(path / "float.onnx", f"-samples={path / 'samples'}", f"-dump-profile={path / 'profile.yaml'}")

    class Reader(quantization.CalibrationDataReader):
        feeds = ({"x": x} for x in SAMPLES)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(path / "float.onnx", path / "qdq.onnx", Reader(), per_channel=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path / "qdq.onnx"))
    first = next(node.output[0] for node in graph.graph.node if node.input[0] == "x")
    last = next(node.input[0] for node in graph.graph.node if node.output[0] == "y")
    onnx.save(onnx.utils.Extractor(graph).extract_model([first], [last]), path / "net.onnx")
    return path


@pytest.fixture(scope="module")
def codes():
    return np.random.default_rng(2).integers(-60, 60, SHAPE, np.int8)


TARGETS = ["cortex-m0plus", "cortex-m4", "cortex-m55", "wasm32", "cortex-m3", "cortex-m7", "cortex-m33", "portable"]


@pytest.mark.parametrize("target", testenv.cases(TARGETS, quick=["cortex-m4", "wasm32"]))
@pytest.mark.parametrize("source", ["qdq", "own"])
def test_int8_gives_the_same_bits_everywhere(folder, source, target):
    model = folder / {"qdq": "qdq.onnx", "own": "float.onnx"}[source]
    flags = [f"-load-profile={folder / 'profile.yaml'}"] if source == "own" else []
    here = result(model, SAMPLES[0], *flags)
    assert result(model, SAMPLES[0], *flags, f"-target={target}", "-objective=memory").tobytes() == here.tobytes()
    (exact,) = onnxruntime.InferenceSession(folder / "float.onnx").run(None, {"x": SAMPLES[0]})
    np.testing.assert_allclose(here, exact, atol=0.03 * np.abs(exact).max())


def test_the_folder_is_plain_c_without_floats(folder, codes, tmp_path):
    (plan,) = nnc(folder / "net.onnx", "-target=cortex-m0plus", "-o", tmp_path)["plans"]
    symbols = subprocess.check_output(["arm-none-eabi-nm", tmp_path / "libnet.a"], text=True)
    assert not re.findall(r" U __aeabi_(?:[fd]|\w+2[fd]).*", symbols)
    assert not re.findall(r" [bBdD] .*", symbols), "only the caller's memory is written"
    assert set(plan["device"].get("library", [])) <= {"memcpy", "memset"}

    sources = [*tmp_path.glob("*.c"), *tmp_path.glob("kernels/*.c")]
    strict = ["-O1", "-Wall", "-Wextra", "-Werror"]
    checked = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    main = ROOT / "examples/device/main.c"
    subprocess.run(["gcc", *strict, *checked, f"-I{tmp_path}", main, *sources, "-o", tmp_path / "main"], check=True)
    want = result(folder / "net.onnx", codes)
    assert subprocess.check_output([tmp_path / "main"], input=codes.tobytes()) == want.tobytes()
    assert result(tmp_path, codes).tobytes() == want.tobytes()

    riscv = shutil.which("riscv64-unknown-elf-gcc") or pytest.skip("riscv64-unknown-elf-gcc is not on PATH")
    flags = ["-march=rv32imc", "-mabi=ilp32", "-ffreestanding", "-c"]
    subprocess.run([riscv, *strict, *flags, *sources], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("flag", "field"), [("-max-ram", "ram_bytes"), ("-max-flash", "flash_bytes")])
def test_a_limit_is_held_or_refused_with_one_that_can_be(folder, flag, field):
    model = [folder / "net.onnx", "-target=cortex-m4"]
    least = int(re.search(r"can reach is .* \((\d+) bytes\)", refusal(*model, f"{flag}=100"))[1])
    assert least <= nnc(*model)["plans"][0]["device"][field]
    assert nnc(*model, f"{flag}={least}")["plans"][0]["device"][field] <= least


def test_bench_counts_instructions_exactly(folder):
    model = [folder / "net.onnx", "-target=cortex-m4"]
    first, second = nnc("bench", *model), nnc("bench", *model, "-profile")
    assert first["instructions"] == second["instructions"]
    assert 0 < first["stack_touched_bytes"] <= first["device"]["stack_bytes"]
    assert sum(layer["instructions"] for layer in second["layers"]) == pytest.approx(first["instructions"], rel=0.02)
    assert "not cycles" in subprocess.check_output(["nnc", "bench", *model], text=True)


def test_ab_judges_by_exact_figures(folder):
    report = nnc("ab", "default", "default", folder / "net.onnx", "-target=cortex-m4")
    counted = nnc("bench", folder / "net.onnx", "-target=cortex-m4")
    want = [counted["instructions"], counted["device"]["flash_bytes"], counted["device"]["ram_bytes"]]
    assert [report[name]["b"] for name in ("instructions", "flash", "ram")] == want


def test_a_glow_bundle_links_into_firmware(folder, tmp_path):
    core = ["-mcpu=cortex-m4", "-mfloat-abi=hard"]
    flags = ["-target=arm", "-mcpu=cortex-m4", "-float-abi=hard", f"-model={folder / 'net.onnx'}", "-emit-bundle=."]
    subprocess.run(["go", "build", "-o", tmp_path, "./cmd/model-compiler"], cwd=ROOT, check=True)
    subprocess.run(["./model-compiler", *flags], cwd=tmp_path, check=True)
    (tmp_path / "main.c").write_text("""#include "net.h"
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) const uint8_t constants[NET_CONSTANT_MEM_SIZE] = {
        #include "net.weights.txt"
        };
        GLOW_MEM_ALIGN(NET_MEM_ALIGN) uint8_t ports[NET_MUTABLE_MEM_SIZE], arena[NET_ACTIVATIONS_MEM_SIZE];
        int _start(void) { return net((uint8_t *)constants, ports, arena); }""")
    subprocess.run(
        ["arm-none-eabi-gcc", *core, "-ffreestanding", "-nostdlib", "main.c", "net.o"], cwd=tmp_path, check=True
    )


def test_what_a_device_cannot_do_is_refused(folder):
    assert "microcontroller" in refusal(folder / "net.onnx", "-max-flash=1MB")
    assert "cortex-m4" in refusal(folder / "net.onnx", "-target=cortex-m44")
