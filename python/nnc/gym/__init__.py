"""Compilation as a Gymnasium environment. Importing this registers `nnc/Compile-v0`."""

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("nnc.gym needs Gymnasium: pip install gymnasium", name=error.name) from error

from ._env import CompileEnv, CompileVectorEnv
from ._export import save_policy

__all__ = ["CompileEnv", "CompileVectorEnv", "save_policy"]

gymnasium.register("nnc/Compile-v0", entry_point="nnc.gym:CompileEnv", vector_entry_point="nnc.gym:CompileVectorEnv")
