"""Runs the shell blocks of the README and the manual: each page's in order, in a folder of small stand-in files.

Sessions that show their output are in test_recipes.py.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import standins

ROOT = Path(__file__).resolve().parent.parent

# What is changed in a command, so that it takes seconds.
SUBSTITUTIONS = {
    r"-budget=\S+": "-budget=1s",
    r" demo$": " demo -budget=1s -o demo",
    r"-limit=\d+": "-limit=1",
    r"^(nnc (train|collect) .*)\bzoo(?!\S)": r"\1zoo -limit=1",
    r"^(nnc ab .*)\bzoo(?!\S)": r"\1zoo:lenet",
    r"zoo:resnet18": "zoo:lenet",
    r"^go run \./cmd/nnc ": "nnc ",
    r"^go (install|test) ": r'go -C "$CHECKOUT" \1 ',
    r"^go .* test .*": r"\g<0> -run='^$'",  # the package and its flags must exist; other steps run the tests
}

# What is not run, and why. Of nnc's own programs the flags are still checked.
NOT_RUN = {
    r"go test \./\.\.\.$": "it is CI's test step",
    r"go generate ": "it rewrites the checkout",
    r"pip install ": "it changes the environment; test_python_package.py installs the wheel in one of its own",
    r"export NNC_": ".ci/install sets it, for an environment of its own",
    r"temporal |nnc-cluster ": "it needs a fixed port and a shared folder; nnc-cluster's tests start a server of their own",
}


def commands_of(page):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    shell = [text for language, text in blocks if language == "sh" or not language and text.startswith(("nnc ", "go "))]
    return [line for text in shell for line in text.replace("\\\n", "").splitlines() if line.strip()]


def adapt(command):
    command = re.sub(r" +#.*", "", command)
    if any(re.match(pattern, command) for pattern in NOT_RUN):
        # Flags are read from the left, so a wrong one fails before -help is reached.
        return command.rstrip(" &") + " -help" if command.startswith("nnc") else None
    for pattern, replacement in SUBSTITUTIONS.items():
        command = re.sub(pattern, replacement, command)
    return command


PAGES = [page for page in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))) if commands_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_succeed(page, tmp_path):
    standins.write_all(tmp_path)
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("clang", "clang++"):
        (programs / name).symlink_to(shutil.which(f"{name}-22") or pytest.skip(f"{name}-22 is not on PATH"))
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "GOBIN": str(programs), "CHECKOUT": str(ROOT)}
    for command in filter(None, map(adapt, commands_of(page))):
        subprocess.run(["bash", "-exc", command], cwd=tmp_path, env=environment, check=True, timeout=300)


def test_every_exception_is_still_needed():
    commands = [command for page in PAGES for command in commands_of(page)]
    for pattern in NOT_RUN:
        assert any(re.match(pattern, command) for command in commands), pattern
