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
import testenv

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
    r"\.ci/run install$": "it has made the environment that runs this",
    r"go generate ": "it rewrites the checkout",
    r"pip install ": "it changes the environment; test_python_package.py installs the wheel in its own",
    r"export NNC_": "it sets up an environment that is CI's to choose",
    r"temporal |nnc-cluster ": "it needs a fixed port and a shared folder; nnc-cluster's tests start their own server",
}


def commands_of(page):
    shell = re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [line for text in shell for line in text.replace("\\\n", "").splitlines() if line.strip()]


def adapt(command):
    command = re.sub(r" +#.*", "", command)
    if any(re.match(pattern, command) for pattern in NOT_RUN):
        # Flags are read from the left, so a wrong one fails before -help is reached.
        return command.rstrip(" &") + " -help" if command.startswith("nnc") else None
    for pattern, replacement in SUBSTITUTIONS.items():
        command = re.sub(pattern, replacement, command)
    return command


MANUAL = ["README.md", "CONTRIBUTING.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in MANUAL if commands_of(page)]
# The other pages train again, or link Go programs and tests.
QUICK_PAGES = [
    "docs/tutorial.md",
    "docs/how-to/deploying.md",
    "docs/how-to/quantization.md",
    "docs/reference/caffe.md",
    "docs/reference/commands.md",
]


@pytest.mark.parametrize("page", testenv.cases(PAGES, quick=QUICK_PAGES))
def test_a_pages_commands_succeed(page, tmp_path):
    standins.write_all(tmp_path)
    programs = tmp_path / "bin"
    programs.mkdir()
    # WebAssembly needs the system's clang, for which the libraries are installed.
    for name in () if page == "docs/how-to/webassembly.md" else ("clang", "clang++"):
        (programs / name).symlink_to(shutil.which(f"{name}-22") or pytest.skip(f"{name}-22 is not on PATH"))
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GOBIN": str(programs), "CHECKOUT": str(ROOT)}
    for command in filter(None, map(adapt, commands_of(page))):
        subprocess.run(["bash", "-exc", command], cwd=tmp_path, env=environment, check=True, timeout=300)


def test_every_exception_is_still_needed():
    commands = [command for page in PAGES for command in commands_of(page)]
    for pattern in NOT_RUN:
        assert any(re.match(pattern, command) for command in commands), pattern
