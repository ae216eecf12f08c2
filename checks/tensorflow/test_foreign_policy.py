"""Policies that TensorFlow and Keras wrote drive the compiler."""

import subprocess
import sys

import numpy as np
import pytest

import tensorflow as tf
from tfsupport import (
    MODEL,
    ROOT,
    decisions,
    log_decisions,
    nnc,
    records,
    save_constant_policy,
)


@pytest.mark.parametrize("kind", ["inlining", "fusion"])
def test_constant_policies_change_the_code_and_not_the_results(tmp_path, kind):
    code, asked = [], []
    for choice in (0, 1):
        flag = f"-trained-model={save_constant_policy(tmp_path / f'policy{choice}', kind, choice)}"
        logs = log_decisions(tmp_path / f"logs{choice}", flag)
        assert set(decisions(logs, kind)) == {choice}
        assert all(
            record["schedule_decision"] == record["schedule_default"] for record in records(logs / "schedule.log")
        )
        code.append("".join(path.read_text() for path in sorted(logs.rglob("*.c"))))
        asked.append(len(decisions(logs, "inlining")))
        assert nnc("check", MODEL, "-advisor=development", flag).stderr.count("to the heuristic") == 1
    assert code[0] != code[1]
    if kind == "fusion":
        assert asked[1] < asked[0], "fusing leaves fewer kernel calls to ask about"


def test_an_illegal_choice_stops_the_compilation(tmp_path):
    policy = save_constant_policy(tmp_path / "policy", "fusion", 2)
    result = nnc(MODEL, "-advisor=development", f"-trained-model={policy}", "-o", tmp_path / "out", status=1)
    assert "chose option 2" in result.stderr
    assert not (tmp_path / "out").exists()


def test_everything_wrong_is_listed_at_load(tmp_path):
    def decide(no_such_feature, fusion_default):
        return {"fusion_decision": tf.cumsum(no_such_feature) + fusion_default[:1]}

    signature = tf.function(decide).get_concrete_function(tf.TensorSpec([1], tf.int64), tf.TensorSpec([3], tf.int64))
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures={"fusion": signature})
    message = nnc(MODEL, "-advisor=development", f"-trained-model={tmp_path}", "-o", tmp_path / "out", status=1).stderr
    assert all(problem in message for problem in ("no_such_feature", "has shape [3]", "Cumsum"))


@pytest.mark.exhaustive
def test_the_keras_example(tmp_path):
    taught = log_decisions(tmp_path / "taught")
    assert set(decisions(taught, "fusion")) == {0, 1}, "a constant answer must not pass"
    subprocess.run(
        [sys.executable, ROOT / "examples/keras/clone_policy.py", taught / "fusion.log", tmp_path / "policy"],
        check=True,
    )
    flag = f"-trained-model={tmp_path / 'policy'}"
    learned = records(log_decisions(tmp_path / "learned", flag) / "fusion.log")
    assert np.mean([record["fusion_decision"] == record["fusion_default"] for record in learned]) > 0.98
    nnc("check", MODEL, "-advisor=development", flag)
