"""Puts nnc under libraries that import onnxruntime themselves."""

import importlib
import importlib.util
import sys


def replace_onnxruntime() -> None:
    """Makes `import onnxruntime` give nnc's sessions from now on. Call it before importing a library that uses them.

    An installed onnxruntime keeps whatever nnc has no name for, such as the quantiser, since libraries import that too.
    """
    nnc = importlib.import_module(__name__.rpartition(".")[0])
    if importlib.util.find_spec("onnxruntime") is None:
        sys.modules["onnxruntime"] = nnc
        return
    installed = importlib.import_module("onnxruntime")
    for name in vars(installed).keys() & nnc.__all__:
        setattr(installed, name, getattr(nnc, name))
