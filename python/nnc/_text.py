"""Strings and maps, which compiled code knows only as numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import InvalidArgument
from ._ports import Array, Port


class Translator:
    """Stands between a caller and a model that has a port of strings or of maps."""

    def __init__(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        self._inputs = [port.name for port in inputs if port.words]
        self._outputs = {port.name: port for port in outputs if port.words or port.classes}
        words = next((port.words for port in (*inputs, *outputs) if port.words), [])
        self._codes = {word: code for code, word in enumerate(words)}
        self._words = np.array(words, object)

    def encode(self, feed: Mapping[str, Any]) -> tuple[Mapping[str, Any], list[str]]:
        """Also returns the strings that the model does not know, in the order of the numbers that they were given."""
        if not self._inputs:
            return feed, []
        encoded, known = dict(feed), self._codes
        others: dict[str, int] = {}

        def other(name: str, word: object) -> int:
            if not isinstance(word, str):
                raise InvalidArgument(f"input {name!r} takes strings, not {word!r}")
            return others.setdefault(word, len(known) + len(others))

        for name in self._inputs:
            if name in feed:
                array = np.asarray(feed[name], object)
                words = [word.decode() if isinstance(word, bytes) else word for word in array.ravel().tolist()]
                codes = [known[word] if word in known else other(name, word) for word in words]
                encoded[name] = np.array(codes, np.int64).reshape(array.shape)
        return encoded, list(others)

    def decode(self, name: str, array: Array, others: list[str]) -> Any:
        port = self._outputs.get(name)
        if port is None:
            return array
        if classes := port.classes:
            return [dict(zip(classes, row, strict=False)) for row in array.tolist()]
        words = np.concatenate([self._words, np.array(others, object)]) if others else self._words
        return words[array.ravel()].reshape(array.shape)
