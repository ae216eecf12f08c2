import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def program(tmp_path_factory):
    """The nnc program: $NNC, or else one built from this checkout."""
    if "NNC" not in os.environ:
        os.environ["NNC"] = str(tmp_path_factory.mktemp("bin") / "nnc")
        subprocess.run(["go", "build", "-o", os.environ["NNC"], "./cmd/nnc"], cwd=Path(__file__).parent.parent, check=True)
    os.environ["PATH"] = os.path.dirname(os.environ["NNC"]) + os.pathsep + os.environ["PATH"]
    return os.environ["NNC"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI everything has been installed, so a skip would hide a check."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (required because CI=true)"
    return report
