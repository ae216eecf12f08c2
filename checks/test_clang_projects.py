"""Real C and C++ projects, built through the launcher, still pass their own tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from train_clang_policy import apt_options, fetch

# The make target that builds the library, the one that runs the tests, and the compiler's variable and name.
PROJECTS = {
    "bzip2": ("libbz2.so", "test", "CC", "clang-22"),
    "tinyxml2": ("tinyxml2.o", "test", "CXX", "clang++-22"),
}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("debian")


@pytest.mark.parametrize("name", PROJECTS)
@pytest.mark.exhaustive
def test_own_tests_pass(work, name):
    library, tests, variable, clang = PROJECTS[name]
    root = fetch(work, name, apt_options(work))

    def make(target, launcher=""):
        subprocess.run(
            ["make", "-j16", target, f"{variable}={launcher} {clang}", "CFLAGS=-Oz", "CXXFLAGS=-Oz"],
            cwd=root,
            check=True,
        )
        return int(subprocess.check_output(["size", root / library]).split()[6])

    plain = make(library)
    subprocess.run(["make", "clean"], cwd=root, check=True)
    assert make(tests, f"{os.environ['NNC']} cc -search=6") < plain
