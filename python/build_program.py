"""Builds the nnc program from this checkout, and puts it in the wheel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import (  # type: ignore[import-not-found, unused-ignore]
    BuildHookInterface,
)


class ProgramHook(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # it uses the nnc on PATH, which is rebuilt with the checkout
        if not shutil.which("go"):
            raise RuntimeError("building nnc needs Go on PATH")
        self._folder = tempfile.TemporaryDirectory()
        program = os.path.join(self._folder.name, "nnc")
        subprocess.run(["go", "build", "-o", program, "./cmd/nnc"], cwd=os.path.dirname(self.root), check=True)
        build_data["force_include"][program] = "nnc/bin/nnc"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
