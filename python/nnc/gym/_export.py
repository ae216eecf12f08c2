"""Turns a network over observations into a policy that nnc's commands take."""

from __future__ import annotations

import os
import pathlib
import tempfile
from typing import TYPE_CHECKING, Any

import gymnasium

from .._errors import InvalidArgument
from ._env import CompileEnv, Path

if TYPE_CHECKING:
    import onnx


def save_policy(env: gymnasium.Env[Any, Any], network: onnx.ModelProto | Path, path: Path) -> None:
    """Writes an ONNX policy that takes the best legal action by a network's scores. It needs the package `onnx`.

    The network is an ONNX model or file. Its inputs are named after entries of the environment's observations, with a
    batch of 1. Its first output has a score for each action.
    """
    import onnx

    from ._signature import Signature

    if not isinstance(env.unwrapped, CompileEnv):
        raise InvalidArgument("save_policy needs one environment, and not a vector of them")
    model = network if isinstance(network, onnx.ModelProto) else onnx.load(network)
    layout, policy = env.unwrapped.layout, onnx.ModelProto()
    policy.CopyFrom(model)
    for field in ("node", "input", "output", "value_info"):
        policy.graph.ClearField(field)
    for kind in layout.kinds.values():
        Signature(policy.graph, layout, kind).add(model.graph)
    onnx.checker.check_model(policy)
    _write(pathlib.Path(os.path.realpath(path)), policy.SerializeToString())


def _write(path: pathlib.Path, data: bytes) -> None:
    """Replaces a file in one step, and writes through anything else."""
    if not path.is_file():
        path.write_bytes(data)
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = pathlib.Path(folder, path.name)
        draft.write_bytes(data)
        draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
