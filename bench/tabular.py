"""Trains small models with scikit-learn, XGBoost and LightGBM, and exports them as their users do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx.common import data_types
from sklearn import compose, datasets, ensemble, impute, linear_model, neural_network, preprocessing, svm, tree
from sklearn.pipeline import make_pipeline

from suite import Array, Feed


@dataclass
class Exported:
    onnx: bytes
    feed: Feed  # rows that training did not see


def halves(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Returns the rows to train on, their targets, and the other rows."""
    order = np.random.default_rng(0).permutation(len(x))
    seen, unseen = order[len(x) // 3 :], order[: len(x) // 3]
    return x[seen].astype(np.float32), y[seen], x[unseen].astype(np.float32)


def digits() -> tuple[Array, Array, Array]:
    return halves(*datasets.load_digits(return_X_y=True))


def tumours() -> tuple[Array, Array, Array]:
    return halves(*datasets.load_breast_cancer(return_X_y=True))


def diabetes() -> tuple[Array, Array, Array]:
    return halves(*datasets.load_diabetes(return_X_y=True))


def wines() -> tuple[Array, Array, Array]:
    x, y = datasets.load_wine(return_X_y=True)
    return halves(x, np.array(["Barolo", 'Grignolino "d\'Asti"', "Barbèra"])[y])


def with_gaps(data: Callable[[], tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
    x, y, unseen = data()
    for rows in x, unseen:
        rows[np.random.default_rng(1).random(rows.shape) < 0.15] = np.nan
    return x, y, unseen


def generated(rows: int = 9000) -> tuple[Array, Array, Array]:
    return halves(*datasets.make_classification(rows, 30, n_informative=15, flip_y=0.05, random_state=0))


def export(model: Any, data: Callable[[], tuple[Array, Array, Array]], zipmap: bool = True, **fitting: Any) -> Exported:
    x, y, unseen = data()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    model.fit(x, y, **fitting)
    types = [("X", FloatTensorType([None, x.shape[1]]))]
    if isinstance(model, xgboost.XGBModel):
        exported = onnxmltools.convert_xgboost(model, initial_types=types)
    elif isinstance(model, lightgbm.LGBMModel):
        exported = onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=zipmap)
    else:
        exported = skl2onnx.to_onnx(model, x[:1], options=None if zipmap else {"zipmap": False})
    return Exported(exported.SerializeToString(), {"X": unseen})


def columns_of_text() -> Exported:
    """A pipeline with a column of strings, some of which training never saw."""
    rng = np.random.default_rng(0)
    cities = np.array([f"city {number}" for number in range(20)] + ["Zürich", "東京", ""], object)
    city, size = rng.choice(cities, 400), rng.normal(size=400).astype(np.float32)
    rows = np.stack([city, size], axis=1)
    encoders = [
        ("hot", preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        ("ordinal", preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), [0]),
        ("scaled", preprocessing.StandardScaler(), [1]),
    ]
    model = make_pipeline(compose.ColumnTransformer(encoders), ensemble.RandomForestClassifier(15, random_state=0))
    model.fit(rows, np.where((size > 0) ^ (city < "city 15"), "yes", "no"))
    types = [("city", data_types.StringTensorType([None, 1])), ("size", data_types.FloatTensorType([None, 1]))]
    city[::7] = "Atlantis"
    exported = skl2onnx.convert_sklearn(model, initial_types=types)
    return Exported(exported.SerializeToString(), {"city": city[:, None], "size": size[:, None]})


def scaled(model: Any) -> Any:
    return make_pipeline(preprocessing.StandardScaler(), model)


def light(kind: Any, **settings: Any) -> Any:
    return kind(verbose=-1, n_jobs=1, **settings)


MODELS: dict[str, Callable[[], Exported]] = {
    "decision_tree": partial(export, tree.DecisionTreeClassifier(), digits),
    "random_forest": partial(export, ensemble.RandomForestClassifier(), digits),
    "random_forest_of_two_classes": partial(export, ensemble.RandomForestClassifier(), tumours),
    "random_forest_with_gaps": partial(export, ensemble.RandomForestRegressor(20), partial(with_gaps, diabetes)),
    "extra_trees_of_strings": partial(export, ensemble.ExtraTreesClassifier(21), wines),
    "gradient_boosting": partial(export, ensemble.GradientBoostingClassifier(), tumours),
    "gradient_boosting_of_three_classes": partial(export, ensemble.GradientBoostingClassifier(), wines),
    "adaboost": partial(export, ensemble.AdaBoostClassifier(n_estimators=8), wines),
    "xgboost": partial(export, xgboost.XGBClassifier(n_jobs=1), partial(with_gaps, tumours)),
    "xgboost_of_ten_classes": partial(export, xgboost.XGBClassifier(n_estimators=30, n_jobs=1), digits),
    "xgboost_regressor": partial(export, xgboost.XGBRegressor(n_jobs=1), diabetes),
    "lightgbm": partial(export, light(lightgbm.LGBMClassifier), partial(with_gaps, tumours)),
    "lightgbm_of_categories": partial(
        export, light(lightgbm.LGBMClassifier, n_estimators=20), digits, categorical_feature=list(range(20, 44))
    ),
    "lightgbm_regressor": partial(export, light(lightgbm.LGBMRegressor), diabetes),
    "logistic_regression": partial(export, scaled(linear_model.LogisticRegression()), wines),
    "logistic_regression_of_two_classes": partial(export, scaled(linear_model.LogisticRegression()), tumours),
    "ridge_with_imputer": partial(
        export,
        make_pipeline(impute.SimpleImputer(), preprocessing.Normalizer(), linear_model.Ridge()),
        partial(with_gaps, diabetes),
    ),
    "linear_svc": partial(export, svm.LinearSVC(), digits),
    "svc": partial(export, svm.SVC(), digits),
    "svc_of_two_classes": partial(export, svm.SVC(gamma="auto"), tumours),
    "svc_with_probabilities": partial(export, scaled(svm.SVC(probability=True)), wines),
    "svc_of_two_with_probabilities": partial(export, scaled(svm.SVC(kernel="poly", probability=True)), tumours),
    "svr": partial(export, svm.SVR(kernel="sigmoid"), diabetes),
    "one_class_svm": partial(export, scaled(svm.OneClassSVM()), tumours),
    "perceptron": partial(
        export, make_pipeline(preprocessing.Binarizer(threshold=7), neural_network.MLPClassifier(max_iter=30)), digits
    ),
    "columns_of_text": columns_of_text,
}


def as_arrays(outputs: list[Any]) -> list[Array]:
    """Turns each list of maps into its keys and its values."""
    arrays = []
    for output in outputs:
        if isinstance(output, list):
            arrays += [np.array([sorted(row) for row in output])]
            arrays += [np.array([[row[key] for key in sorted(row)] for row in output], np.float32)]
        else:
            arrays.append(output)
    return arrays


def require_same(got: list[Any], want: list[Any]) -> None:
    for ours, theirs in zip(as_arrays(got), as_arrays(want), strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max(), strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
