"""Gets nnc in the ways that users do.

The wheel is in test_python_package.py, and the C library among the driver's tests.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MODULE = (ROOT / "go.mod").read_text().split()[1]


def run(*command, cwd, **variables):
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.mark.exhaustive
def test_the_demo_outlives_the_clone(tmp_path):
    run("git", "clone", "-q", "--depth=1", ROOT.as_uri(), "clone", cwd=tmp_path)
    run("go", "install", "-buildvcs=true", "./cmd/nnc", cwd=tmp_path / "clone", GOBIN=str(tmp_path))
    shutil.rmtree(tmp_path / "clone")
    assert run("./nnc", "version", cwd=tmp_path).startswith("nnc v")
    demo = json.loads(
        run("./nnc", "demo", "-budget=1s", "-o", "demo", "-json", cwd=tmp_path, XDG_CACHE_HOME=str(tmp_path / "cache"))
    )
    assert 0 < demo["gain"]["low"] <= demo["gain"]["ratio"] <= demo["gain"]["high"]
    assert (tmp_path / "demo" / "report.html").exists()


def test_the_release_archive(tmp_path):
    # These settings reuse what the other steps have built. A release's own would compile every dependency again.
    cgo, flags = run("go", "env", "CGO_ENABLED", "GOFLAGS", cwd=ROOT).splitlines()
    script = ROOT / "scripts" / "release.sh"
    archive = run(script, "dist", "-trimpath=false", *flags.split(), cwd=tmp_path, CGO_ENABLED=cgo)
    run("tar", "-xzf", archive.strip(), "--strip-components=1", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "bin")) == sorted(set(os.listdir(ROOT / "cmd")) - {"internal"})
    assert (tmp_path / "licenses" / "github.com" / "spf13" / "pflag" / "LICENSE").exists()
    assert (tmp_path / "docs/reference/commands.md").exists()
    assert run("bin/nnc", "check", "zoo:lenet", cwd=tmp_path).startswith("ok")


def test_the_manuals_go_runs_in_another_module(tmp_path):
    (shown,) = re.findall(
        r"^```go\n(.*?)^```", (ROOT / "docs/how-to/deploying.md").read_text(), re.MULTILINE | re.DOTALL
    )
    shown = shown.replace("resnet18.onnx", "zoo:lenet").replace("1, 3, 224, 224", "1, 1, 28, 28")
    checked = re.sub(r"(?m)^(.*err :=.*)$", r"\1\nif err != nil { panic(err) }", shown)
    (tmp_path / "main.go").write_text(f"""package main
        import ("context"; "fmt"; "{MODULE}/compiler")
        func main() {{
            ctx, pixels := context.Background(), make([]float32, 28*28)
            {checked}
            fmt.Print(len(scores))
        }}""")
    run("go", "mod", "init", "example.com/user", cwd=tmp_path)
    run("go", "mod", "edit", f"-require={MODULE}@v0.0.0", f"-replace={MODULE}={ROOT}", cwd=tmp_path)
    shutil.copy(ROOT / "go.sum", tmp_path)
    assert run("go", "run", "-mod=mod", ".", cwd=tmp_path) == "10"
