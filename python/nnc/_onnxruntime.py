"""What programs that were written for onnxruntime use to open and run a session."""

import warnings
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

from ._errors import Error

# Programs check this before they use a feature, so it starts with the release of onnxruntime that nnc stands in for.
VERSION = "1.32.0+nnc0.1.0"
PROVIDER = "CPUExecutionProvider"
EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"
TERMINATE_POLL_SECONDS = 0.05


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def _add_entry(self, key: str, value: str) -> None:
        vars(self).setdefault("_entries", {})[key] = value

    def _get_entry(self, key: str) -> str:
        entries: dict[str, str] = vars(self).get("_entries", {})
        if key not in entries:
            raise Error(f"the options have no entry {key!r}")
        return entries[key]


class SessionOptions(_Options):
    """Only the number of threads and the folder of external data have an effect; all else may be set and is ignored."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """A shape that is much used gets code of its own anyway."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name


class RunOptions(_Options):
    """Setting `terminate`, from any thread, ends the runs that were given these options.

    All else may be set and is ignored.
    """

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry


class ModelMetadata:
    """What a model's file says of itself."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.producer_name: str = stored.get("producer_name", "")
        self.domain: str = stored.get("domain", "")
        self.description: str = stored.get("description", "")
        self.version: int = stored.get("version", 0)
        self.graph_name: str = stored.get("graph_name", "")
        self.graph_description: str = stored.get("graph_description", "")
        self.custom_metadata_map: dict[str, str] = dict(stored.get("custom_metadata_map", {}))


def check_providers(providers: Sequence[Any] | None) -> None:
    if providers and not any(PROVIDER in provider for provider in providers):
        warnings.warn(f"nnc runs on the CPU, not on {list(providers)}", stacklevel=3)


def check_terminate(run_options: object) -> None:
    if getattr(run_options, "terminate", False):
        raise Error("the run was ended, because its options have the terminate flag set")


def external_folder(sess_options: Any) -> str:
    """Returns where a model that is given as bytes has its external data, or nothing."""
    try:
        return str(sess_options.get_session_config_entry(EXTERNAL_FOLDER))
    except (AttributeError, RuntimeError):  # there are no options, or they lack the entry
        return ""


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def ignore(*arguments: object, **keywords: object) -> None:
    """nnc has no log, no telemetry and no libraries for GPUs."""
