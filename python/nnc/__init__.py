"""Runs neural networks as native code that nnc compiles."""

from ._errors import Error, InvalidArgument
from ._logs import TrainingLog, read_training_log
from ._ports import NodeArg
from ._session import InferenceSession, SessionOptions

__all__ = ["Error", "InferenceSession", "InvalidArgument", "NodeArg", "SessionOptions", "TrainingLog", "read_training_log"]
