"""Policies in ONNX give the answers of ONNX's own tests and of PyTorch, in the evaluator and as a C header."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

import nnc
import testenv

ROOT = Path(__file__).resolve().parent.parent
CASES = Path(onnx.__file__).parent / "backend/test/data/node"
TABLE = (ROOT / "modelrunner/internal/program/onnx_ops.go").read_text().partition("\n}\n")[0]
OPERATORS = {"Split", *re.findall(r'"([A-Z]\w+)":', TABLE)}
NUMBERS = {1, 2, 3, 4, 5, 6, 7, 9, 11, 12, 13}  # ONNX's element types that a policy may have
# What a policy may not do, though its operators are known.
REFUSED = "training|_pad$|_mask|layer_normalization(?!.*expanded)|identity_(opt|sequence)"


def run(*args, stdin=None, status=0):
    result = subprocess.run(["nnc", *map(str, args)], input=stdin, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def evaluate(policy, feed, *flags):
    line = {name: {"dtype": x.dtype.name, "shape": x.shape, "data": x.ravel().tolist()} for name, x in feed.items()}
    text = re.sub(r"-?Infinity|NaN", r'"\g<0>"', json.dumps(line))
    answer = json.loads(run("policy", "eval", policy, *flags, stdin=text))
    return {name: np.array(t["data"], t["dtype"]).reshape(t["shape"]) for name, t in answer.items()}


def evaluate_in_c(policy, signature, feed, outputs, folder):
    run("policy", "aot", policy, "-language=c", "-package=p", "-o", folder / "p.h")
    structs = re.findall(r"struct {([^}]*)} p_" + signature, (folder / "p.h").read_text())
    inputs, results = (re.findall(r"(\w+)(\[\d+\])?;", fields) for fields in structs)
    lines = [f"static p_{signature}_inputs in; p_{signature}_outputs out; static double t[p_{signature}_scratch];"]
    for (field, extent), name in zip(inputs, sorted(feed), strict=False):
        for i, x in enumerate(feed[name].ravel().astype(float)):
            lines.append(f"in.{field}{f'[{i}]' if extent else ''} = {str(x).upper().replace('INF', 'INFINITY')};")
    lines.append(f"p_{signature}_run(&in, &out, t);")
    for (field, extent), name in zip(results, sorted(outputs), strict=True):
        element = f"out.{field}[i]" if extent else f"out.{field}"
        lines.append(f'for (int i = 0; i < {outputs[name].size}; i++) printf("%.17g ", (double){element}); puts("");')
    (folder / "main.c").write_text('#include <stdio.h>\n#include "p.h"\nint main(void) {\n' + "\n".join(lines) + "}\n")
    subprocess.run(["cc", "-std=c99", "-pedantic", "-Werror", "main.c", "-lm"], cwd=folder, check=True)
    printed = subprocess.run([folder / "a.out"], check=True, stdout=subprocess.PIPE, text=True).stdout.split("\n")
    return {name: np.array(line.split(), float) for name, line in zip(sorted(outputs), printed, strict=False)}


def is_for_policies(case):
    model = onnx.load(case / "model.onnx")
    return (
        all(node.op_type in OPERATORS and not node.domain for node in model.graph.node)
        and all(value.type.tensor_type.elem_type in NUMBERS for value in [*model.graph.input, *model.graph.output])
        and model.opset_import[0].version >= 11
        and not re.search(REFUSED, case.name)
    )


NAMES = [case.name for case in sorted(CASES.iterdir()) if is_for_policies(case)]
NAMES += [case.name for case in sorted(CASES.glob("test_layer_normalization*")) if "expanded" not in case.name]


@pytest.mark.parametrize("name", testenv.sample(40, NAMES))
def test_onnxs_own_cases(name, tmp_path):
    model, data = onnx.load(CASES / name / "model.onnx"), CASES / name / "test_data_set_0"
    if name.startswith("test_layer_normalization") and "expanded" not in name:
        del model.graph.output[1:], model.graph.node[0].output[1:]  # its statistics serve only training
    feed, wanted = (
        {value.name: numpy_helper.to_array(onnx.load_tensor(data / f"{side}_{i}.pb")) for i, value in enumerate(values)}
        for side, values in (("input", model.graph.input), ("output", model.graph.output))
    )
    # A policy has fixed shapes, so all but the data and the indices become weights.
    takes_shape = model.graph.node[0].op_type in ("ConstantOfShape", "Range") or "window" in name
    for i, key in enumerate(list(feed)):
        if takes_shape or i > 0 and key != "indices":
            model.graph.initializer.append(numpy_helper.from_array(feed.pop(key), key))
    onnx.save(model, tmp_path / "p.onnx")
    got = evaluate(tmp_path / "p.onnx", feed)
    assert got.keys() == wanted.keys()
    for key, want in wanted.items():
        np.testing.assert_allclose(got[key], want, rtol=1e-3, atol=1e-6, strict=True)
    if all(x.size for x in [*feed.values(), *wanted.values()]):
        for key, values in evaluate_in_c(tmp_path / "p.onnx", "serving_default", feed, wanted, tmp_path).items():
            np.testing.assert_allclose(values, got[key].ravel().astype(float), rtol=1e-7)


class Scheduler(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.place = torch.nn.Linear(2, 16), torch.nn.Embedding(32, 16)
        self.attend = torch.nn.Linear(16, 48)
        self.score = torch.nn.Sequential(torch.nn.LayerNorm(16), torch.nn.GELU(), torch.nn.Linear(16, 1))

    def forward(self, rows, tile_rows, mask, schedule_default):
        x = torch.stack([tile_rows.float(), rows.float().log1p().expand(1, 32)], dim=-1)
        x = torch.nn.functional.silu(self.embed(x)) + self.place(schedule_default)
        query, key, value = self.attend(x).chunk(3, dim=-1)
        x = x + (query @ key.transpose(1, 2) / 4).softmax(-1) @ value
        logits = self.score(x).squeeze(-1).masked_fill(mask == 0, -torch.inf)
        return logits.argmax(-1), logits


@pytest.mark.parametrize("dynamo", testenv.cases([False, True], quick=[False]))
def test_a_policy_from_pytorch_decides_as_it_does_there(dynamo, tmp_path):
    torch.manual_seed(0)
    network, policy, names = Scheduler().eval(), tmp_path / "p.onnx", ["rows", "tile_rows", "mask", "schedule_default"]
    example = tuple(torch.ones(shape, dtype=torch.int64) for shape in ([1], [1, 32], [1, 32], [1]))
    outputs = ["schedule_decision", "schedule_logits"]
    torch.onnx.export(network, example, policy, input_names=names, output_names=outputs, dynamo=dynamo)
    run("collect", "zoo:residual-0", "-objective=memory", f"-trained-model={policy}", "-episodes=2", "-o", tmp_path)
    log = nnc.read_training_log(tmp_path / "schedule.log").features
    for row in range(len(log["rows"])):
        feed = {name: log[name][row] for name in names}
        decision, logits = (x.detach() for x in network(*map(torch.from_numpy, feed.values())))
        chosen = logits.softmax(-1)[0, log["schedule_decision"][row, 0]]
        assert log["schedule_probability"][row, 0] == pytest.approx(float(chosen), rel=1e-4)
    wanted = {"schedule_decision": decision.numpy(), "schedule_logits": logits.numpy()}
    for got in (evaluate(policy, feed), evaluate_in_c(policy, "schedule", feed, wanted, tmp_path)):
        for name in outputs:
            np.testing.assert_allclose(got[name].ravel(), wanted[name].ravel(), atol=1e-5)
    assert evaluate(policy, feed | {"schedule_default": np.array([32])})["schedule_decision"] == -1
    assert re.search(r"in +tile_rows +int64 +\[1 32\] +[1-9]", run("policy", "show", policy, f"-log={tmp_path}"))
    assert "func Policy()" in run("policy", "aot", policy)
    assert "only SavedModels" in run("policy", "show", policy, "-runner=tensorflow", status=1)


def save(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> policy {text}'), path)
    return path


@pytest.mark.parametrize("feature", ["callee_users", "action_callee_users"])
def test_a_policy_advises_clang(feature, tmp_path):
    (tmp_path / "a.c").write_text("static int f(int x) { return x * x; }\nint g(int x) { return f(x) ^ f(x + 1); }")
    body = f"(int64[1] {feature}) => (int64[1] inlining_decision) {{ inlining_decision = Sub({feature}, {feature}) }}"
    flags = ["-advisor=development", f"-trained-model={save(tmp_path / 'p.onnx', body)}", f"-training-log={tmp_path}"]
    run("cc", *flags, "clang-22", "-Oz", "-c", tmp_path / "a.c", "-o", tmp_path / "a.o")
    log = nnc.read_training_log(tmp_path / "inlining.log").features
    assert not log["inlining_decision"].any() and log["inlining_default"].any()


@pytest.mark.parametrize(
    "body, message",
    [
        ("(int64[1] repeats) => (int64[1] y) { y = Abs(repeats) }", 'an output such as "'),
        ("(int64[1] repeat) => (int64[1] fusion_decision) { fusion_decision = Abs(repeat) }", 'did you mean "repeats"'),
        ("(int64[1] repeats) => (int64[1] fusion_decision) { fusion_decision = NonZero(repeats) }", "NonZero"),
        ("(int64[1] repeats) => (int64[1] fusion_decision) { fusion_decision = Abs<odd=1>(repeats) }", '"odd"'),
        ("(int64[1] repeats) => (int64[1] fusion_decision) { fusion_decision = Abs(lost) }", '"lost"'),
    ],
)
def test_a_policy_that_cannot_be_used_says_why(body, message, tmp_path):
    assert message in run("ab", "default", save(tmp_path / "p.onnx", body), "zoo:lenet", "-objective=memory", status=1)
