"""Limits of working memory as users meet them, with ONNX Runtime as the judge of results."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "bench")]

import nnc  # noqa: E402
import sanitized  # noqa: E402

BLOCK = """block (float[{batch},3,{height},64] x) => (float[{batch},8,1,1] y) {{
    a = Conv<pads=[1,1,1,1]>(x, stem)  b = Relu(a)
    c = Conv(b, widen)  d = Conv<pads=[1,1,1,1], group=32>(c, depthwise)  e = Relu(d)  f = Conv(e, narrow)
    g = Add(b, f)  y = GlobalAveragePool(g)
}}"""
WEIGHTS = {"stem": (8, 3, 3, 3), "widen": (32, 8, 1, 1), "depthwise": (32, 1, 3, 3), "narrow": (8, 32, 1, 1)}
LIMIT = 60_000  # one 32-channel image takes 524,288 bytes


def write(folder, batch=1, height=64, text=BLOCK):
    model = parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + text.format(batch=batch, height=height))
    random = np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, np.float32) / 3, name))
    onnx.save(model, folder / "block.onnx")
    return folder / "block.onnx"


def feed(batch=1, height=64):
    return {"x": np.random.default_rng(1).standard_normal((batch, 3, height, 64), np.float32)}


def expected(path, inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)


def compile_(*args):
    command = [os.environ.get("NNC", "nnc"), "-json", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def plans(*args):
    done = compile_(*args)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["plans"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_folder_runs_under_the_sanitizers_in_exactly_its_stated_memory(tmp_path, threads):
    path, folder = write(tmp_path), tmp_path / "out"
    (plan,) = plans(path, f"-max-ram={LIMIT}", f"-threads={threads}", "-o", folder)
    assert plan["least_arena_bytes"] <= plan["arena_bytes"] <= LIMIT
    want = expected(path, feed())
    np.testing.assert_allclose(sanitized.run(folder, feed(), want, threads)[0], want[0], atol=1e-4)


def test_the_least_that_a_refusal_names_is_reached(tmp_path):
    path = write(tmp_path)
    with pytest.raises(nnc.Error, match="the least that nnc can reach") as refusal:
        nnc.InferenceSession(path, threads=1, max_ram=1000).run(None, feed())
    least = int(re.findall(r"\((\d+) bytes\)", str(refusal.value))[-1])
    (got,) = nnc.InferenceSession(path, threads=1, max_ram=least).run(None, feed())
    np.testing.assert_allclose(got, expected(path, feed())[0], atol=1e-4)


def test_a_session_holds_the_limit_at_each_shape(tmp_path):
    path = write(tmp_path, height="height")
    session = nnc.InferenceSession(path, threads=1, max_ram=LIMIT)
    for height in 5, 64:
        inputs = feed(height=height)
        np.testing.assert_allclose(session.run(None, inputs)[0], expected(path, inputs)[0], atol=1e-4)


def test_a_folder_needs_bounds_on_its_open_extents(tmp_path):
    path, flags = write(tmp_path, height="height"), [f"-max-ram={LIMIT}", "-threads=1", "-o", tmp_path / "out"]
    assert "give that a range" in compile_(path, *flags).stderr
    assert "does not fit" in compile_(path, "-dim", "height=1..512", *flags).stderr
    assert not (tmp_path / "out").exists()
    assert all(plan["arena_bytes"] <= LIMIT for plan in plans(path, "-dim", "height=1..2", *flags))


def test_an_open_batch_is_planned_for_one_item(tmp_path):
    path, folder = write(tmp_path, batch="batch"), tmp_path / "out"
    assert plans(path, "-objective=memory", "-threads=1", "-o", folder)[0]["arena_bytes"] < 200_000
    for batch in 1, 3:
        (got,) = nnc.InferenceSession(folder).run(None, feed(batch))
        np.testing.assert_allclose(got, expected(path, feed(batch))[0], atol=1e-4)


def test_what_a_stage_hands_on_counts_against_the_limit(tmp_path):
    path = write(tmp_path, text="find (float[1,3,64,64] x) => (int64[4,n] y) {{ a = Relu(x)  y = NonZero(a) }}")
    (got,) = nnc.InferenceSession(path, max_ram=10**6).run(None, feed())
    np.testing.assert_array_equal(got, expected(path, feed())[0])
    with pytest.raises(nnc.Error, match="does not fit"):
        nnc.InferenceSession(path, max_ram=5000).run(None, feed())


def test_small_bands_do_not_lengthen_the_table_of_calls(tmp_path):
    short, tall = (plans(write(tmp_path, height=height), f"-max-ram={LIMIT}", "-threads=1") for height in (64, 1024))
    assert tall[0]["calls"] <= 2 * short[0]["calls"]


def test_no_kernel_hides_memory_on_the_stack(tmp_path):
    folder = tmp_path / "out"
    plans(write(tmp_path), "-objective=memory", "-threads=1", "-o", folder)
    flags = ["-O2", "-march=native", "-Werror=stack-usage=8192", "-Iruntime", "-Ikernels"]
    subprocess.run(["gcc", *flags, "-c", *folder.glob("kernels/*.c")], cwd=folder, check=True)
