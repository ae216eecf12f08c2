"""TensorBoard reads the metrics that nnc train writes."""

import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfsupport import nnc


def test_tensorboard_sees_every_iteration_across_a_resume(tmp_path):
    train = ["train", "zoo:lenet", "-threads=1", "-decisions=fusion", "-json", "-resume", "-o", tmp_path / "policy"]
    nnc(*train, "-iterations=1")
    summary = json.loads(nnc(*train, "-iterations=2").stdout)

    board = EventAccumulator(summary["metrics"]).Reload()
    for tag, key in [("reward/validation", "validation"), ("episodes/run", "episodes")]:
        assert [event.step for event in board.Scalars(tag)] == [0, 1, 2]
        assert [event.value for event in board.Scalars(tag)] == pytest.approx(
            [step[key] for step in summary["history"]]
        )
