"""The backend tests that have strings, which the runner in Go does not read."""

import numpy as np
import pytest
from onnx.backend.test.case.node import collect_testcases

import nnc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_strings_are_compared_and_encoded():
    cases = [case for case in collect_testcases() if "label_encoder" in case.name or "equal_string" in case.name]
    assert len(cases) == 6
    for case in cases:
        session = nnc.InferenceSession(case.model.SerializeToString())
        for inputs, outputs in case.data_sets:
            got = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
            np.testing.assert_array_equal(got[0], outputs[0], strict=True, err_msg=case.name)
