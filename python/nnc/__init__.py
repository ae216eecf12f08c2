"""Runs neural networks as native code that nnc compiles."""

from . import _onnxruntime
from ._binding import IOBinding, OrtValue
from ._errors import Error, InvalidArgument
from ._logs import TrainingLog, read_training_log
from ._onnxruntime import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    ModelMetadata,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    get_version_string,
)
from ._ports import NodeArg
from ._profile import profile
from ._replace import replace_onnxruntime
from ._save import compile
from ._session import InferenceSession

__version__ = _onnxruntime.VERSION
SessionIOBinding = IOBinding
get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = _onnxruntime.ignore
disable_telemetry_events = enable_telemetry_events = preload_dlls = _onnxruntime.ignore

__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "TrainingLog",
    "compile",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "profile",
    "read_training_log",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
