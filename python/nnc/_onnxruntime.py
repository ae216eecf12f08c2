"""What programs that were written for onnxruntime use to open and run a session."""

from enum import IntEnum
from typing import Any

from ._errors import Error

PROVIDER = "CPUExecutionProvider"
EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"
TERMINATE_POLL_SECONDS = 0.05


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Only the number of threads and the folder of external data have an effect; all else may be set and is ignored."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL

    def add_session_config_entry(self, key: str, value: str) -> None:
        vars(self).setdefault("_entries", {})[key] = value

    def get_session_config_entry(self, key: str) -> str:
        entries: dict[str, str] = vars(self).get("_entries", {})
        if key not in entries:
            raise Error(f"the options have no entry {key!r}")
        return entries[key]


class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options.

    All else may be set and is ignored.
    """

    terminate: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Ignores the entry."""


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
