"""What nnc writes is read by TensorFlow, TFLite and ml-compiler-opt, and every runner decides alike."""

import json
import subprocess

import numpy as np
import pytest
from compiler_opt.rl import log_reader

import tensorflow as tf
from tfsupport import (
    IN_TENSORFLOW,
    KINDS,
    MODEL,
    ROOT,
    assert_same,
    decisions,
    evaluate,
    log_decisions,
    nnc,
    records,
    save_constant_policy,
)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return log_decisions(tmp_path_factory.mktemp("logs"))


def clone(logs, tmp_path_factory, *flags):
    path = tmp_path_factory.mktemp("policy")
    nnc("train", logs, "-algorithm=bc", *flags, "-o", path)
    return path


@pytest.fixture(scope="module")
def policy(logs, tmp_path_factory):
    return clone(logs, tmp_path_factory)


def cases(log, signature):
    specs = signature.structured_input_signature[1]
    return [
        {
            name: np.array(record.get(name, 0), spec.dtype.as_numpy_dtype).reshape(spec.shape)
            for name, spec in specs.items()
        }
        for record in records(log)[:40]
    ]


def check_runners(policy, name, log):
    loaded = tf.saved_model.load(str(policy))
    signature = loaded.signatures[name]
    lite = tf.lite.Interpreter(
        model_content=tf.lite.TFLiteConverter.from_saved_model(str(policy), signature_keys=[name]).convert()
    )
    inputs = cases(log, signature)
    assert inputs
    for case, in_go, in_library in zip(
        inputs, evaluate(policy, name, inputs), evaluate(policy, name, inputs, *IN_TENSORFLOW), strict=True
    ):
        want = signature(**{key: tf.constant(value) for key, value in case.items()})
        assert_same(in_go, want)
        assert_same(in_library, want)
        assert_same(in_go, lite.get_signature_runner(name)(**case))
    return lite


@pytest.mark.parametrize("kind", KINDS)
def test_tensorflow_and_tflite_give_our_logits(policy, logs, kind):
    check_runners(policy, kind, logs / f"{kind}.log")


def check_log_reader(log):
    theirs, ours = list(log_reader.read_log(str(log))), records(log)
    assert len(theirs) == len(ours) > 0
    for observation, record in zip(theirs, ours, strict=True):
        tensors = [*observation.feature_values, *([observation.score] if observation.score else [])]
        assert {tensor.spec.name for tensor in tensors} == record.keys()
        for tensor in tensors:
            np.testing.assert_allclose(tensor.to_numpy(), np.ravel(record[tensor.spec.name]), rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_ml_compiler_opt_reads_our_logs(logs, kind):
    check_log_reader(logs / f"{kind}.log")


def test_ml_compiler_opt_reads_our_rewards():
    check_log_reader(ROOT / "logger/testdata/v1.log")


def test_ml_compiler_opt_reads_our_episodes(tmp_path):
    nnc("collect", MODEL, "-objective=memory", "-trained-model=random", "-episodes=2", "-o", tmp_path)
    check_log_reader(tmp_path / "schedule.log")
    tensors = log_reader.read_log_as_sequence_examples(str(tmp_path / "schedule.log"))[MODEL].feature_lists.feature_list
    assert {step.int64_list.value[0] for step in tensors["schedule_episode"].feature} == {0, 1}


def test_the_three_runners_drive_the_compiler_alike(tmp_path):
    source, overlay, program = tmp_path / "policy.go", tmp_path / "overlay.json", tmp_path / "nnc"

    def generated_c(name, *flags, program=None):
        nnc(MODEL, "-o", tmp_path / name, *flags, program=program)
        return {path.name: path.read_text() for path in (tmp_path / name).rglob("*.c")}

    # A clone of the heuristic would not tell release mode from its fall-back, so clone a policy that never fuses.
    unfused = tmp_path / "unfused"
    never = save_constant_policy(tmp_path / "never", "fusion", 0)
    nnc("train", log_decisions(tmp_path / "logs", f"-trained-model={never}"), "-algorithm=bc", "-o", unfused)
    nnc("policy", "aot", unfused, "-package=speed", "-o", source)
    overlay.write_text(json.dumps({"Replace": {str(ROOT / "policies/internal/speed/policy.go"): str(source)}}))
    subprocess.run(["go", "build", "-overlay", overlay, "-o", program, "./cmd/nnc"], cwd=ROOT, check=True)

    development = ("-advisor=development", f"-trained-model={unfused}")
    in_go = generated_c("go", *development, f"-training-log={tmp_path / 'go-logs'}")
    assert in_go != generated_c("default")
    assert in_go == generated_c("release", "-advisor=release", program=program)
    assert in_go == generated_c("library", *development, *IN_TENSORFLOW, f"-training-log={tmp_path / 'library-logs'}")
    for kind in KINDS:
        assert decisions(tmp_path / "go-logs", kind) == decisions(tmp_path / "library-logs", kind)


def test_a_clang_policy_keeps_llvms_contract(tmp_path_factory, tmp_path):
    for source in (ROOT / "clang/testdata/project").glob("*.cc"):
        nnc(
            "cc",
            "-advisor=development",
            f"-training-log={tmp_path}",
            "clang-22",
            "-Oz",
            "-c",
            source,
            "-o",
            tmp_path / "out.o",
        )
    check_log_reader(tmp_path / "inlining.log")
    policy = clone(tmp_path / "inlining.log", tmp_path_factory, "-ignore=nnc_*")
    lite = check_runners(policy, "action", tmp_path / "inlining.log")

    # LLVM finds TFLite's tensors by name, and refuses a model with an input that it does not feed.
    fed = {*records(tmp_path / "inlining.log")[0], "step_type", "reward", "discount"} - {"inlining_default"}
    fed = {name for name in fed if not name.startswith("nnc_")}
    assert {tensor["name"] for tensor in lite.get_input_details()} <= {f"action_{name}:0" for name in fed}
    outputs = json.loads((policy / "output_spec.json").read_text())
    assert outputs[0]["logging_name"] == "inlining_decision"
    named = {"{name}:{port}".format(**output["tensor_spec"]) for output in outputs}
    assert named == {tensor["name"] for tensor in lite.get_output_details()}
