"""Runs the built nnc for the checks against TensorFlow."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import tensorflow as tf
import testenv

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = os.environ.get("NNC_LIBTENSORFLOW") or Path(tf.__file__).with_name("libtensorflow_cc.so.2")
IN_TENSORFLOW = ("-runner=tensorflow", f"-libtensorflow={LIBRARY}")
KINDS = ("inlining", "fusion", "schedule")
MODEL = testenv.pick("zoo:lenet", "zoo:mobilenet_v3_small")

Tensors = dict[str, npt.NDArray[Any]]


def nnc(*args: object, stdin: str = "", status: int = 0, program: object = None) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in (program or os.environ["NNC"], *args)]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def evaluate(policy: Path, signature: str, cases: list[Tensors], *flags: str) -> list[Tensors]:
    lines = [
        json.dumps(
            {name: {"dtype": x.dtype.name, "shape": x.shape, "data": x.ravel().tolist()} for name, x in case.items()}
        )
        for case in cases
    ]
    answers = nnc(
        "policy", "eval", policy, f"-signature={signature}", *flags, stdin="\n".join(lines)
    ).stdout.splitlines()
    assert len(answers) == len(cases)
    return [
        {name: np.array(t["data"], t["dtype"]).reshape(t["shape"]) for name, t in json.loads(line).items()}
        for line in answers
    ]


def records(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line)["features"] for line in nnc("log", log, "-format=jsonl").stdout.splitlines()]


def decisions(logs: Path, kind: str) -> list[int]:
    return [record[f"{kind}_decision"] for record in records(logs / f"{kind}.log")]


def assert_same(got: Tensors, want: Any) -> None:
    assert got.keys() == want.keys()
    for name, value in got.items():
        np.testing.assert_allclose(value, np.asarray(want[name]), rtol=1e-5, atol=1e-5, err_msg=name, strict=True)


def log_decisions(logs: Path, *flags: str) -> Path:
    nnc(MODEL, "-advisor=development", f"-training-log={logs}", "-o", logs / "out", *flags)
    return logs


def save_constant_policy(path: Path, kind: str, choice: int) -> Path:
    def decide(**features: tf.Tensor) -> dict[str, tf.Tensor]:
        return {f"{kind}_decision": features[f"{kind}_default"] * 0 + choice}

    signature = tf.function(decide).get_concrete_function(**{f"{kind}_default": tf.TensorSpec([1], tf.int64)})
    tf.saved_model.save(tf.Module(), str(path), signatures={kind: signature})
    return path
