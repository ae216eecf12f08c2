"""Where the features of each kind of decision lie in an observation."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium import spaces

from .._errors import InvalidArgument

Observation = dict[str, npt.NDArray[Any]]

_LARGEST = np.finfo(np.float32).max


def check_names(what: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            hints = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, known, 1))
            raise InvalidArgument(f"there is no {what} {name!r}{hints}")


class Kind:
    """One kind of decision, from its schema."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.name: str = schema["kind"]
        self.shared = [*(feature["name"] for feature in schema["shared"] or ()), f"{self.name}_default"]
        self.per_option = [feature["name"] for feature in schema.get("per_option", ())]
        self.varies = "width" in schema
        self.width: int = schema["width"] if self.varies else len(schema["choices"])

    def values_sent(self, options: int) -> int:
        return len(self.shared) - 1 + options * len(self.per_option)


class Layout:
    """Features of one name share a column, which is 0 for the kinds that lack it."""

    def __init__(self, schemas: list[dict[str, Any]], decisions: Sequence[str] | None, ignore: Sequence[str]) -> None:
        kinds = [Kind(schema) for schema in schemas]
        check_names("decision", decisions or (), [kind.name for kind in kinds])
        check_names("feature", ignore, [name for kind in kinds for name in kind.shared + kind.per_option])
        self.kinds = {kind.name: kind for kind in kinds if not decisions or kind.name in decisions}
        kinds = list(self.kinds.values())
        self.features = list(dict.fromkeys(name for kind in kinds for name in kind.shared if name not in ignore))
        self.option_features = list(
            dict.fromkeys(name for kind in kinds for name in kind.per_option if name not in ignore)
        )
        self.width = max(kind.width for kind in kinds)
        self._shared = {kind.name: _columns(kind.shared, self.features) for kind in kinds}
        self._per_option = {kind.name: _columns(kind.per_option, self.option_features) for kind in kinds}

    def space(self) -> Any:  # Gymnasium's Dict has no type for a dictionary of arrays
        parts: dict[str, spaces.Space[Any]] = {
            "kind": spaces.MultiBinary(len(self.kinds)),
            "action_mask": spaces.MultiBinary(self.width),
        }
        if self.features:
            parts["features"] = spaces.Box(-_LARGEST, _LARGEST, (len(self.features),))
        if self.option_features:
            parts["options"] = spaces.Box(-_LARGEST, _LARGEST, (self.width, len(self.option_features)))
        return spaces.Dict(parts)

    def blank(self) -> Observation:
        """The observation that ends an episode. One action stays legal, so that a masked sampler needs no exception."""
        observation: Observation = {
            "kind": np.zeros(len(self.kinds), np.int8),
            "action_mask": np.zeros(self.width, np.int8),
        }
        observation["action_mask"][0] = 1
        if self.features:
            observation["features"] = np.zeros(len(self.features), np.float32)
        if self.option_features:
            observation["options"] = np.zeros((self.width, len(self.option_features)), np.float32)
        return observation

    def observe(self, kind: Kind, options: int, default: int, data: bytes) -> Observation:
        observation, values, shared = self.blank(), np.frombuffer(data, "<f4"), len(kind.shared) - 1
        observation["kind"][list(self.kinds).index(kind.name)] = 1
        observation["action_mask"][:options] = 1
        sources, columns = self._shared[kind.name]
        if len(columns):
            observation["features"][columns] = np.append(values[:shared], default)[sources]
        sources, columns = self._per_option[kind.name]
        if len(columns):
            observation["options"][:options, columns] = values[shared:].reshape(options, -1)[:, sources]
        return observation


def _columns(names: list[str], observed: list[str]) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
    kept = [name for name in names if name in observed]
    return np.array([names.index(name) for name in kept]), np.array([observed.index(name) for name in kept])
