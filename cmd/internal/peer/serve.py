"""Runs a model in the installed ONNX Runtime for peer.go, which sends a line of JSON and reads one back."""

import json
import os
import statistics
import sys
import time
from typing import Any

Json = dict[str, Any]


def open_session(request: Json) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = request["threads"], 4
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads would slow nnc's turn
    if not request["optimized"]:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = request["model"]
    if request["suffix"]:
        folder = os.path.dirname(os.path.abspath(model))
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        with open(model, "rb") as file:
            model = file.read() + bytes.fromhex(request["suffix"])
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def as_numbers(output: Any, words: list[str], classes: list[str]) -> Any:
    import numpy as np

    if classes:
        return np.array([[row[name if name in row else int(name)] for name in classes] for row in output], np.float32)
    if not isinstance(output, np.ndarray):
        return None
    if output.dtype == object:
        codes = {word: code for code, word in enumerate(words)}
        return np.array([codes.get(word, -1) for word in output.ravel()], np.int64).reshape(output.shape)
    return output


def answer(request: Json, sessions: dict[tuple[bool, str], Any]) -> Json:
    import numpy as np
    import onnxruntime

    key = request["optimized"], request["suffix"]
    if key not in sessions:
        sessions[key] = open_session(request)
    session, folder, words = sessions[key], request["folder"], request["words"] or []
    feed = {name: np.load(os.path.join(folder, f"input{i}.npy")) for i, name in enumerate(request["inputs"] or ())}
    for port in session.get_inputs():
        if port.type == "tensor(string)":
            feed[port.name] = np.array(words, object)[feed[port.name]]
    outputs = session.run(request["outputs"], feed)
    seconds: list[float] = []
    end = time.perf_counter() + request["seconds"]
    while request["seconds"] and (len(seconds) < 3 or time.perf_counter() < end):
        start = time.perf_counter()
        session.run(None, feed)
        seconds.append(time.perf_counter() - start)
    for i, (name, output) in enumerate(zip(request["outputs"], outputs, strict=True)):
        if not seconds and (array := as_numbers(output, words, request["classes"].get(name))) is not None:
            np.save(os.path.join(folder, f"output{i}.npy"), array)
    return {"version": onnxruntime.__version__, "seconds": statistics.median(seconds or [0])}


def main() -> None:
    sessions: dict[tuple[bool, str], Any] = {}
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin.buffer:
        try:
            reply = answer(json.loads(line), sessions)
        except ImportError as error:
            reply = {"error": f"{sys.executable} has no {error.name}: install onnxruntime, or name another -python"}
        except Exception as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
