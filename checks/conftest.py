import os
import subprocess
from pathlib import Path

import pytest

import testenv


@pytest.fixture(scope="session", autouse=True)
def program(tmp_path_factory):
    """The nnc program: $NNC, or else one built from this checkout."""
    if "NNC" not in os.environ:
        os.environ["NNC"] = str(tmp_path_factory.mktemp("bin") / "nnc")
        subprocess.run(
            ["go", "build", "-o", os.environ["NNC"], "./cmd/nnc"], cwd=Path(__file__).parent.parent, check=True
        )
    os.environ["PATH"] = os.path.dirname(os.environ["NNC"]) + os.pathsep + os.environ["PATH"]
    return os.environ["NNC"]


def pytest_collection_modifyitems(config, items):
    if not testenv.EXHAUSTIVE:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI every tool has been installed, so a skip would hide a check. Only third-party data may be absent."""
    report = yield
    if not report.skipped or hasattr(report, "wasxfail"):
        return report
    if testenv.NO_DATA in report.longrepr[2]:
        with open(os.environ.get("NNC_SKIP_LOG", os.devnull), "a") as log:
            print(item.nodeid, file=log)
    elif os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (required because CI=true)"
    return report
