"""The engines that are compared, each at its best float32 settings.

Each is imported only when used, so that it adds nothing to another's memory or start-up time.
"""

from __future__ import annotations

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from suite import ROOT, Array, Feed, drafting, made_models

Run = Callable[[], list[Array]]


def build_nnc(folder: str) -> None:
    """Builds the checkout's program into a folder, and puts that first on PATH."""
    subprocess.run(["go", "build", "-o", folder, "./cmd/nnc"], cwd=ROOT, check=True)
    os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]


def build_earlier(commit: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", commit, "--"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    subprocess.run(["go", "build", "-o", "bin/nnc", "./cmd/nnc"], cwd=folder, check=True)


def nnc_package() -> ModuleType:
    sys.path.insert(0, str(ROOT / "python"))
    return import_module("nnc")


def nnc(path: Path, feed: Feed, threads: int, **options: Any) -> Run:
    session = nnc_package().InferenceSession(path, threads=threads, **options)
    return lambda: session.run(None, feed)


def onnxruntime_session(path: Path, threads: int, optimize: bool = True) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def onnxruntime(path: Path, feed: Feed, threads: int, optimize: bool = True) -> Run:
    session = onnxruntime_session(path, threads, optimize)
    return lambda: session.run(None, feed)


def openvino(path: Path, feed: Feed, threads: int) -> Run:
    # OpenVINO reports usage over the network unless its telemetry package fails to import.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    core = ov.Core()
    model = core.read_model(path)
    model.reshape({name: ov.PartialShape(list(x.shape)) for name, x in feed.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # or two sibling CPUs would get one thread
        "ENABLE_CPU_PINNING": False,  # pinning would bind the thread that the other engines run on
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(feed, share_inputs=True, share_outputs=True).values())


def ncnn(path: Path, feed: Feed, threads: int) -> Run:
    import ncnn as engine

    if any(x.dtype != np.float32 or x.shape[:1] != (1,) for x in feed.values()):
        raise ValueError("only float32 inputs with a batch of 1 are converted")
    net = engine.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "m.onnx").symlink_to(path.resolve())
        shapes = ",".join(str(list(x.shape)).replace(" ", "") for x in feed.values())
        converter = distribution("pnnx").locate_file("pnnx/pnnx")  # importing the package would import PyTorch
        command = [str(converter), "m.onnx", f"inputshape={shapes}", "fp16=0"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        if net.load_param(f"{scratch}/m.ncnn.param") or net.load_model(f"{scratch}/m.ncnn.bin"):
            raise ValueError("the converted model does not load")

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            for i, x in enumerate(feed.values()):
                extractor.input(f"in{i}", engine.Mat(x[0]).clone())
            return [np.array(extractor.extract(f"out{i}")[1])[None] for i in range(len(net.output_names()))]

    return run


def iree_module(path: Path, feed: Feed) -> bytes:
    """Compiles for this processor, once: it takes up to minutes."""
    import onnx

    compiled = made_models() / f"{path.stem}.iree-{distribution('iree-base-compiler').version}.vmfb"
    if not compiled.exists():
        model = onnx.load(path)
        for port in (port for port in model.graph.input if port.name in feed):
            for dim, extent in zip(port.type.tensor_type.shape.dim, feed[port.name].shape, strict=True):
                dim.dim_value = extent
        model.graph.name = "main"
        upgrade = ["--opset-version=17"] if max(entry.version for entry in model.opset_import) < 17 else []
        tuning = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
        target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
        tools = Path(sys.executable).parent
        with drafting(compiled) as draft:
            onnx.save(model, draft.with_name("m.onnx"))
            for command in (
                [tools / "iree-import-onnx", "m.onnx", *upgrade, "-o", "m.mlir"],
                [tools / "iree-compile", "m.mlir", *target, *tuning, "-o", draft.name],
            ):
                subprocess.run([str(word) for word in command], cwd=draft.parent, check=True, capture_output=True)
    return compiled.read_bytes()


def iree(path: Path, feed: Feed, threads: int) -> Run:
    import iree.runtime as runtime

    runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    config = runtime.Config(device=runtime.get_device("local-task" if threads > 1 else "local-sync", cache=False))
    main = runtime.load_vm_module(
        runtime.VmModule.copy_buffer(config.vm_instance, iree_module(path, feed)), config
    ).main

    def run() -> list[Array]:
        results = main(*feed.values())
        return [result.to_host() for result in (results if isinstance(results, (tuple, list)) else [results])]

    return run


ENGINES: dict[str, Callable[..., Run]] = {run.__name__: run for run in (nnc, onnxruntime, openvino, ncnn, iree)}
