"""Runs the sessions in the manual's debugging pages, with real GDB, pdb and Delve.

A line that starts with `$ ` goes to the shell, and one that starts with a debugger's prompt to that debugger. Every
other line must be in the output, in order. There `...` stands for any text.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
DEBUGGING = (ROOT / "docs/how-to/debugging.md").read_text()
LIFE = (ROOT / "docs/internals/life-of-a-model.md").read_text()
PROMPT = re.compile(r"\((?:gdb|Pdb|dlv)\) ")
# Times, counts, line numbers and places in memory depend on the machine and on the heuristics.
VARYING = re.compile(r"(?:(?<!\S)[\d.]*\d(?!\S)|(?<=[%@:])\d+|(?<=weight\[)\d+)")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


SESSIONS = [*blocks(DEBUGGING, "console"), "".join(blocks(LIFE, "console"))]


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 1, 28, 28), np.float32))
    (tmp_path / "script.py").write_text(*blocks(DEBUGGING, "python"))
    # PR_SET_PTRACER lets GDB, which is not its parent, attach to Python.
    allow_tracing = f"import ctypes; ctypes.CDLL(None).prctl(0x59616D61, {os.getpid()}, 0, 0, 0)"
    (tmp_path / "sitecustomize.py").write_text(allow_tracing)
    diagnosis_test = (ROOT / "cmd/nnc/testdata/script/diagnose.txtar").read_text()
    (tmp_path / "faulty-cc").write_text(diagnosis_test.split("-- faulty-cc --\n")[1])
    (tmp_path / "faulty-cc").chmod(0o755)
    return tmp_path


def script_of(session):
    # Delve wants to be told that its commands come from no terminal.
    lines = ['dlv() { command dlv --allow-non-terminal-interactive "$@"; }']
    for command in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        first, *rest = command.splitlines()
        typed = [PROMPT.sub("", line, count=1) for line in rest if PROMPT.match(line)]
        lines += [f"{first} <<'END'", *typed, "END"] if typed else [first]
        status = int("FAIL" in command or first.startswith("diff "))
        lines.append(f'[ $? = {status} ] || {{ echo "the exit status is not {status}"; exit 1; }}')
    return "\n".join([*lines, "exit 0"])


def pattern_of(line):
    pieces = [line] if line.startswith("$") else VARYING.split(line)
    spaced = (r"\s+".join(map(re.escape, re.split(" +", piece))) for piece in pieces)
    return r"[\d.]+".join(spaced).replace(re.escape("..."), ".*?")


def run(script, folder):
    environment = {
        **os.environ,
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        "PYTHONPATH": f"{ROOT / 'python'}{os.pathsep}{folder}",
        "TERM": "dumb",
    }
    with (folder / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script], cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            shell.wait(timeout=300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "output").read_text()
    assert shell.returncode == 0, printed
    return printed


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.split("\n")[0][2:])
def test_a_session_gives_what_the_manual_shows(session, folder):
    output, at = run(script_of(session), folder), 0
    expected = [line for line in session.splitlines() if not line.startswith("$ ") and not PROMPT.match(line)]
    assert expected
    for line in expected:
        found = re.compile(pattern_of(line.strip())).search(output, at)
        assert found, f"{line}\nis not in\n{output[at:]}"
        at = found.end()


def test_delve_finds_every_place_that_is_named(folder):
    places = re.findall(r"^\| .* \| `(\w+\.\S+)` \|$", DEBUGGING.split("| Break on |")[1], re.MULTILINE)
    stages = run("nnc explain zoo:lenet -threads=1", folder)
    places = sorted({*places, *re.findall(r"(\S+) +compiler/\S+\.go:\d+", stages)})
    assert len(places) > 25
    output = run(script_of("$ dlv exec $(which nnc)\n" + "\n".join(f"(dlv) break {place}" for place in places)), folder)
    assert len(re.findall(r"Breakpoint \d+ set", output)) == len(places), output
