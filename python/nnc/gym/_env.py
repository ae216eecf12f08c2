"""The environment, and a vector of them."""

from __future__ import annotations

import functools
import operator
import os
import warnings
from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
import numpy.typing as npt

from .._errors import Error, InvalidArgument
from ._layout import Layout, Observation, check_names
from ._server import Connection

Info = dict[str, Any]
Path = str | os.PathLike[str]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _command_line(corpus: Path | Sequence[Path], flags: dict[str, Any]) -> list[str]:
    words = [
        f"-{name.replace('_', '-')}={item}"
        for name, value in flags.items()
        if value is not None
        for item in _listed(value)
    ]
    return [*words, "--", *map(os.fspath, _listed(corpus))]


class CompileEnv(gymnasium.Env[Observation, Any]):
    """An episode compiles one module, and a step answers one decision.

    The rewards of an episode sum to log(the heuristic's cost / its cost). They all come at its end, unless they are
    `dense`. The heuristic takes the kinds that are not among `decisions`, and the features in `ignore` are left out of
    observations. Other keywords, such as `objective`, `threads` or `env`, are the flags of `nnc collect`.
    """

    def __init__(
        self,
        corpus: Path | Sequence[Path] = (),
        *,
        decisions: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        dense: bool = False,
        render_mode: None = None,
        **flags: Any,
    ) -> None:
        self._connection: Connection | None = None
        self._question: Info | None = None  # while an episode is under way
        self._is_answered = False
        if render_mode is not None:
            raise InvalidArgument("the environment has no render modes")
        self._arguments, self._folder, self._dense = _command_line(corpus, flags), os.getcwd(), bool(dense)
        self._connection = Connection(self._arguments, self._folder)
        greeting = self._connection.server.greeting
        self.layout = Layout(greeting["decisions"], decisions and _listed(decisions), _listed(ignore))
        self.modules: list[str] = greeting["modules"]
        self.kinds = list(self.layout.kinds)
        self.features, self.option_features = self.layout.features, self.layout.option_features
        self.observation_space = self.layout.space()
        self.action_space = gymnasium.spaces.Discrete(self.layout.width)
        self._mask = self.layout.blank()["action_mask"]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, Info]:
        """Starts on `options["module"]`, or else on a module that it draws. It passes over those that ask nothing."""
        super().reset(seed=seed)
        check_names("option", options or (), ["module"])
        named = (options or {}).get("module")
        if named is not None:
            check_names("module", [named := os.fspath(named)], self.modules)
        # An interrupted step has left its reply unread.
        if self._connection is None or self._is_answered or not self._connection.is_usable():
            old, self._connection = self._connection, Connection(self._arguments, self._folder)
            if old is not None:
                old.close()
        problem = "the corpus is empty"
        for at in self.np_random.permutation(len(self.modules)) if named is None else [self.modules.index(named)]:
            self._module, self._question, self._is_answered = self.modules[at], None, True
            self._connection.send({"run": self._module, "kinds": self.kinds, "dense": self._dense})
            observation, _, info = self._receive(self._connection)
            if self._question is not None:
                return observation, info
            problem = f"{self._module}: {info.get('error', 'it takes no decision')}"
        raise Error(problem if named is not None else f"no module gives an episode; the last was {problem}")

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """A masked action counts as its remainder by the number of options. A failed compilation is truncated."""
        if self._question is None or self._connection is None or not self._connection.is_ours():
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        self._answer(action)
        was_masked = self._was_masked
        observation, reward, info = self._receive(self._connection)
        info["was_masked"], failed = was_masked, "error" in info
        return observation, reward, self._question is None and not failed, failed, info

    def _answer(self, action: Any) -> None:
        """Sets the compiler going, and does not wait for it."""
        if self._question is None or self._connection is None or self._is_answered:
            return
        if not 0 <= (action := operator.index(action)) < self.layout.width:
            raise InvalidArgument(f"the action {action} is not from 0 to {self.layout.width - 1}")
        options = len(self._question["names"])
        self._is_answered, self._was_masked = True, action >= options
        self._connection.send({"choice": action % options})

    def _receive(self, connection: Connection) -> tuple[Observation, float, Info]:
        self._question = None
        reply = connection.receive()
        names = tuple(reply.get("names", ()))
        if names:
            kind = self.layout.kinds[reply["kind"]]
            data = connection.receive_bytes(4 * kind.values_sent(len(names)))
            observation, self._question = self.layout.observe(kind, len(names), reply["default"], data), reply
        else:
            observation = self.layout.blank()
        self._is_answered, self._mask = False, observation["action_mask"].copy()
        info = {
            "module": self._module,
            "kind": reply.get("kind", ""),
            "site": reply["site"],
            "options": names,
            "action_mask": self._mask.copy(),
            "heuristic_action": reply["default"],
        }
        if "error" in reply:
            info["error"] = reply["error"]
            warnings.warn(f"an episode of {self._module} failed: {reply['error']}", stacklevel=3)
        return observation, float(reply["reward"]), info

    def action_masks(self) -> npt.NDArray[np.bool_]:
        """The legal actions, as sb3-contrib asks for them."""
        return self._mask.astype(bool)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._question = None


class CompileVectorEnv(gymnasium.vector.SyncVectorEnv):
    """Environments whose steps are compiled side by side, in one `nnc` process."""

    def __init__(self, num_envs: int = 1, **arguments: Any) -> None:
        super().__init__([functools.partial(CompileEnv, **arguments)] * num_envs)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        if np.asarray(actions) not in self.action_space:
            raise InvalidArgument(f"the actions {actions} are not in {self.action_space}")
        for env, action in zip(self.envs, actions, strict=True):
            cast(CompileEnv, env)._answer(action)
        return super().step(actions)
