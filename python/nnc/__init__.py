"""Runs neural networks as native code that nnc compiles."""

from ._errors import Error, InvalidArgument
from ._logs import TrainingLog, read_training_log
from ._onnxruntime import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions, get_available_providers
from ._ports import NodeArg
from ._profile import profile
from ._save import compile
from ._session import InferenceSession

__all__ = [
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "TrainingLog",
    "compile",
    "get_available_providers",
    "profile",
    "read_training_log",
]
