"""Models from scikit-learn, XGBoost and LightGBM, and trees with every kind of test, against ONNX Runtime."""

import subprocess

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import nnc
import tabular
import testenv

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning")
QUICK = ["xgboost", "lightgbm_of_categories", "svc_with_probabilities", "logistic_regression", "columns_of_text"]


def compare(model, feed, ours=None):
    ours, theirs = ours or nnc.InferenceSession(model), onnxruntime.InferenceSession(model)
    for rows in slice(None), slice(1), slice(3, 14):
        part = {name: x[rows] for name, x in feed.items()}
        tabular.require_same(ours.run(None, part), theirs.run(None, part))
    for ports in "get_inputs", "get_outputs":
        assert [(p.name, p.type) for p in getattr(ours, ports)()] == [
            (p.name, p.type) for p in getattr(theirs, ports)()
        ]


@pytest.mark.parametrize("name", testenv.cases(tabular.MODELS, QUICK))
def test_an_exported_model(name):
    exported = tabular.MODELS[name]()
    compare(exported.onnx, exported.feed)


def test_strings_survive_a_saved_folder_and_are_printed(tmp_path):
    exported = tabular.MODELS["extra_trees_of_strings"]()
    nnc.compile(exported.onnx, tmp_path / "out")
    compare(exported.onnx, exported.feed, nnc.InferenceSession(tmp_path / "out"))
    np.save(tmp_path / "x", exported.feed["X"][:1])
    printed = subprocess.check_output(["nnc", "run", "out", "-input=x.npy"], cwd=tmp_path, text=True)
    label = onnxruntime.InferenceSession(exported.onnx).run(None, exported.feed)[0][0]
    assert f'values   "{label[:5]}' in printed


def model_of(nodes, inputs, outputs, ml=3):
    inputs, outputs = ([helper.make_tensor_value_info(*port, None) for port in ports] for ports in (inputs, outputs))
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", ml)]
    graph = helper.make_graph(nodes, "g", inputs, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


EDGES = np.array([0.0, -0.0, 1e-45, -1e-45, 1, np.nextafter(np.float32(1), 2), -1, 3e38, np.inf, -np.inf, np.nan], "f")
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def stumps(dtype=TensorProto.FLOAT, **changes):
    """One tree, with a target of its own, for each mode, threshold and direction of NaN."""
    tests = [(mode, float(value), missing) for mode in MODES for value in EDGES for missing in (0, 1)]
    count = len(tests)
    attributes = {
        "n_targets": count,
        "nodes_treeids": np.repeat(range(count), 3).tolist(),
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_featureids": [0] * 3 * count,
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        "nodes_modes": [x for test in tests for x in (test[0], "LEAF", "LEAF")],
        "nodes_values": [x for test in tests for x in (test[1], 0.0, 0.0)],
        "nodes_missing_value_tracks_true": [x for test in tests for x in (test[2], 0, 0)],
        "target_treeids": list(range(count)),
        "target_nodeids": [1] * count,
        "target_ids": list(range(count)),
        "target_weights": [-1.0] * count,
    }
    for name, change in changes.items():
        attributes[name] = change(attributes[name]) if callable(change) else change
    node = helper.make_node("TreeEnsembleRegressor", ["X"], ["Y"], domain="ai.onnx.ml", **attributes)
    return model_of([node], [("X", dtype)], [("Y", TensorProto.FLOAT)])


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_every_test_at_every_edge(aggregate):
    compare(stumps(aggregate_function=aggregate), {"X": EDGES[:, None]})


def test_features_in_float64_are_not_rounded():
    edges = EDGES.astype(np.float64)
    compare(stumps(TensorProto.DOUBLE), {"X": np.concatenate([edges, edges * (1 + 1e-12)])[:, None]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": lambda links: [0, *links[1:]]}, "cycle"),
        ({"nodes_truenodeids": lambda links: [7, *links[1:]]}, "tree 0 has no node 7"),
        ({"nodes_featureids": lambda features: [5, *features[1:]]}, "read 6 features"),
        ({"nodes_featureids": lambda features: features[1:]}, "nodes_featureids"),
        ({"n_targets": 3}, "target 3 of 3"),
    ],
)
def test_damaged_trees_are_refused(changes, message):
    with pytest.raises(nnc.Error, match=message):
        nnc.InferenceSession(stumps(**changes)).run(None, {"X": EDGES[:, None]})


def test_strings_that_the_model_does_not_know_stay_apart():
    nodes = [helper.make_node("Equal", ["a", "b"], ["same"]), helper.make_node("Concat", ["a", "b"], ["all"], axis=0)]
    text = TensorProto.STRING
    model = model_of(nodes, [("a", text), ("b", text)], [("same", TensorProto.BOOL), ("all", text)])
    compare(model, {"a": np.array(["x", "y", "", "é"], object), "b": np.array(["x", "z", "", "e"], object)})
    with pytest.raises(nnc.InvalidArgument, match="takes strings"):
        nnc.InferenceSession(model).run(None, {"a": np.array([1]), "b": np.array([1])})


def test_strings_are_never_taken_for_numbers():
    model = model_of(
        [helper.make_node("Cast", ["a"], ["b"], to=TensorProto.INT64)],
        [("a", TensorProto.STRING)],
        [("b", TensorProto.INT64)],
    )
    with pytest.raises(nnc.Error, match="strings cannot be read as numbers"):
        nnc.InferenceSession(model).run(None, {"a": np.array(["12"])})
