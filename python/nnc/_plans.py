"""Compiled stages of a model, and what provides them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ._native import Executable, Runner, Signature
from ._ports import Array, Port, Type


class Key(NamedTuple):
    """What a plan was made for."""

    inputs: tuple[Type, ...]
    outputs: tuple[str, ...]  # empty for the model's own
    known: tuple[bytes, ...]  # the contents that earlier stages needed


class Plan:
    """A part of a model in which every shape is known. Most models are a single one.

    A run keeps a list of tensors: the model's inputs, and then the outputs of each stage so far. `reads` and `needs`
    are places in that list. The contents of those needed select the next stage; the last stage needs none.
    """

    def __init__(
        self,
        key: Key,
        reads: Sequence[int],
        needs: Sequence[int],
        outputs: Sequence[Type],
        executable: Executable | None,
    ) -> None:
        self.key, self.reads, self.needs, self.outputs, self.executable = key, reads, needs, outputs, executable
        self.signature: Signature | None = None  # made by the first run


class Provider(Protocol):
    """A saved folder, or the compiler."""

    inputs: list[Port]
    outputs: list[Port]

    @property
    def runner(self) -> Runner:
        """It exists once a plan with an executable does."""

    def plan(self, key: Key, previous: Plan | None, needed: Sequence[Array], run_options: object) -> Plan | None:
        """Returns the plan for a key, or None if the run must start again because `previous` is no longer known."""

    def is_final(self, plan: Plan) -> bool:
        """Reports whether no better plan can come for its key, so that its runs need not be reported."""

    def report(self, plan: Plan, seconds: float) -> None:
        """Hears of a run."""

    def infer_outputs(self) -> list[Port]:
        """Returns the outputs, with whatever can be told of them for any inputs."""

    def tensor_names(self, inputs: Sequence[Type]) -> list[str]: ...

    def weight_names(self) -> list[str]: ...

    def weight(self, name: str) -> Array | None: ...

    def close(self) -> None: ...
