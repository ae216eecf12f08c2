"""InferenceSession, which behaves as onnxruntime's does."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from ._binding import IOBinding, OrtValue
from ._errors import Error, InvalidArgument
from ._onnxruntime import PROVIDER, ModelMetadata, SessionOptions, check_providers, check_terminate, external_folder
from ._ports import Array, Json, NodeArg, Port, Type, hint
from ._runner import Runner, Supplier
from ._text import Translator

Path = str | os.PathLike[str]

_SCHEMAS = ("asymmetric", "symmetric", "symmetric_with_uint8", "symmetric_with_power2_scale")


class Provider(Supplier, Protocol):
    """A saved folder, or the compiler."""

    inputs: list[Port]
    outputs: list[Port]
    metadata: Json
    runner: Runner

    def prepare(self, inputs: Sequence[Type], run_options: object) -> list[Port]:
        """Gets ready for the only inputs that the model takes, and returns what is then known of the outputs."""

    def infer_outputs(self) -> list[Port]:
        """Returns the outputs, with whatever can be told of them for any inputs."""

    def tensor_names(self, inputs: Sequence[Type]) -> list[str]: ...

    def weight_names(self) -> list[str]: ...

    def weight(self, name: str) -> Array | None: ...

    def close(self) -> None: ...


class InferenceSession:
    """A model, compiled to native code that serves inputs of any shape. Any number of threads may run it.

    `path_or_bytes` is an ONNX file or its contents, a Caffe prototxt with its caffemodel as `weights`, a Caffe2
    folder or its predict_net.pb, a built-in model such as "zoo:resnet18", or a folder made by `nnc -o`.
    The keyword arguments are the command line's flags. A saved folder is compiled already, and heeds only `threads`.
    """

    def __init__(
        self,
        path_or_bytes: Path | bytes,
        sess_options: object = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: object = None,
        *,
        weights: Path | None = None,
        threads: int | None = None,
        advisor: str | None = None,
        objective: str | None = None,
        max_ram: int | str | None = None,
        max_flash: int | str | None = None,
        trained_model: Path | None = None,
        training_log: Path | None = None,
        replay: Path | None = None,
        cc: Path | None = None,
        target: str | None = None,
        debug: bool = False,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        read_config_from_model: object = None,
        load_profile: Path | None = None,
        quantization_schema: str | None = None,
        quantization_calibration: str | None = None,
        enable_channelwise: bool = True,
        enable_rowwise: bool = True,
        assert_all_nodes_quantized: bool = False,
        keep_original_precision_for_nodes: str | Sequence[str] = (),
        convert_to_fp16: bool = False,
        fp16_format: str | None = None,
        samples: Iterable[Mapping[str, Any]] | Path | None = None,
        max_error: float | str | None = None,
    ) -> None:
        check_providers(providers)
        self._sess_options = sess_options or SessionOptions()
        # Libraries read this, although it is private in onnxruntime too.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, (str, os.PathLike)) else None
        threads = getattr(sess_options, "intra_op_num_threads", 0) if threads is None else threads
        if not hasattr(threads, "__index__") or threads < 0:
            raise InvalidArgument(f"threads must be a count, or 0 for all cores, not {threads!r}")
        for name, value, choices in (
            ("quantization_schema", quantization_schema, _SCHEMAS),
            ("quantization_calibration", quantization_calibration, ("none", "KL")),
            ("fp16_format", fp16_format, ("fp16", "bfloat16")),
        ):
            if value is not None and value not in choices:
                raise InvalidArgument(f"{name} is one of {', '.join(choices)}, not {value!r}")
        kept = keep_original_precision_for_nodes
        flags = {
            "weights": weights,
            "threads": threads or None,
            "advisor": advisor,
            "objective": objective,
            "max-ram": max_ram,
            "max-flash": max_flash,
            "trained-model": trained_model,
            "training-log": training_log,
            "replay": replay,
            "cc": cc,
            "target": target,
            "g": "true" if debug else None,
            "load-profile": load_profile,
            "quantization-schema": quantization_schema,
            "quantization-calibration": quantization_calibration,
            "enable-channelwise": None if enable_channelwise else "false",
            "enable-rowwise": None if enable_rowwise else "false",
            "assert-all-nodes-quantized": "true" if assert_all_nodes_quantized else None,
            "keep-original-precision-for-nodes": (kept if isinstance(kept, str) else ",".join(kept)) or None,
            "convert-to-fp16": "true" if convert_to_fp16 else None,
            "fp16-format": fp16_format,
            "max-error": max_error,
        }
        if (samples is None) != (max_error is None):
            raise InvalidArgument("max_error and samples go together")
        if samples is not None:
            import tempfile

            from ._save import model_file, save_samples

            # They last as long as the session, whose compiler may have to be started again.
            self._samples = tempfile.TemporaryDirectory(prefix="nnc-samples-")
            flags["samples"] = save_samples(self._samples.name, samples)
            path_or_bytes = model_file(path_or_bytes, self._samples.name)
        self._serve(self._open(path_or_bytes, int(threads), flags, sess_options))

    def _serve(self, provider: Provider, run_options: object = None) -> None:
        self._provider: Provider | None = provider
        self._inputs, self._outputs = provider.inputs, provider.outputs
        self._overridable: list[Port] = getattr(provider, "overridable", [])
        self._overriding: dict[tuple[str, ...], InferenceSession] = {}
        self._output_places = {port.name: place for place, port in enumerate(self._outputs)}
        self._metadata = provider.metadata
        has_text = any(port.words or port.classes for port in (*self._inputs, *self._outputs))
        self._translator = Translator(self._inputs, self._outputs) if has_text else None
        types = tuple(typ for port in self._inputs if (typ := port.only_type()))
        self._inferred: list[NodeArg] | None = None
        if len(types) == len(self._inputs):
            self._inferred = [port.describe() for port in provider.prepare(types, run_options)]

    def _open(self, model: Path | bytes, threads: int, flags: Mapping[str, object], sess_options: object) -> Provider:
        # A server that only loads folders need not import what starts processes, nor the reverse.
        if not isinstance(model, (bytes, bytearray, memoryview)):
            model = os.fsdecode(model)
            if os.path.isdir(model) and not _is_caffe2_folder(model):
                from ._folder import Folder

                if flags["load-profile"] is not None or flags["convert-to-fp16"] or flags["max-error"]:
                    raise InvalidArgument(f"{model} is compiled already; convert the original model")
                return Folder(model, threads)
        from ._compiler import Compiler
        from ._model import Model

        return Compiler(Model(model, flags, external_folder(sess_options)))

    def reset_state(self) -> None:
        """Forgets what earlier runs have left, in a model that keeps state."""
        if self._provider:
            self._provider.runner.reset_state()

    def get_inputs(self) -> list[NodeArg]:
        return [port.describe() for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        if self._inferred is None:
            ports = self._provider.infer_outputs() if self._provider else self._outputs
            self._inferred = [port.describe() for port in ports]
        return [output._replace(shape=list(output.shape)) for output in self._inferred]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [port.describe() for port in self._overridable]

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: Sequence[Any] | None = None, provider_options: object = None) -> None:
        check_providers(providers)

    def get_session_options(self) -> object:
        return self._sess_options

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._metadata)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    disable_fallback = enable_fallback

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        iobinding._run(run_options)

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, Any], run_options: object = None
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(output) for output in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: object = None,
    ) -> None:
        """Runs in a new thread, and calls back there with the outputs, `user_data` and the text of any error."""

        def run(feed: Mapping[str, Any]) -> None:
            outputs, problem = [], ""
            try:
                outputs = self.run(output_names, feed, run_options)
            except Error as error:
                problem = str(error)
            callback(outputs, user_data, problem)

        threading.Thread(target=run, args=[dict(input_feed)]).start()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Any]:
        """Returns the named outputs, or all of them. A name may also be that of an intermediate tensor."""
        if (translator := self._translator) is None:
            return self._run_numbers(output_names, input_feed, run_options)
        feed, others = translator.encode(input_feed)
        arrays = self._run_numbers(output_names, feed, run_options)
        names = output_names or self._output_places
        return [translator.decode(name, array, others) for name, array in zip(names, arrays, strict=False)]

    def _run_numbers(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: object
    ) -> list[Array]:
        if run_options is not None:
            check_terminate(run_options)
        places = None
        if output_names:
            try:
                places = [self._output_places[name] for name in output_names]
            except KeyError:
                if isinstance(output_names, str):
                    raise InvalidArgument(f"output_names is a list, as in [{output_names!r}]") from None
                return self._run_any(input_feed, tuple(output_names), run_options)
        outputs, provider = None, self._provider
        if provider is not None and len(input_feed) == len(self._inputs):
            outputs = provider.runner.run(provider, (), input_feed, run_options)
        if outputs is None:
            outputs = self._run_any(input_feed, (), run_options)
        return outputs if places is None else [outputs[place] for place in places]

    def _open_provider(self) -> Provider:
        if self._provider is None:
            raise Error("the session is closed")
        return self._provider

    def _session_for(self, feed: Mapping[str, Any], run_options: object = None) -> InferenceSession:
        """Initializers are compiled in, so a feed that overrides some needs the model compiled without them."""
        provider: Any = self._open_provider()
        names = tuple(port.name for port in self._overridable if port.name in feed)
        if not names:
            return self
        if names not in self._overriding:
            session = InferenceSession.__new__(InferenceSession)
            session._serve(provider.overriding(names, run_options), run_options)
            self._overriding.setdefault(names, session)
        return self._overriding[names]

    def _accept(self, feed: Mapping[str, Any]) -> dict[str, Array]:
        names = [port.name for port in self._inputs]
        for name in feed.keys() - names:
            raise InvalidArgument(f"the model's inputs are {names}, and none is named {name!r}{hint(name, names)}")
        if missing := [name for name in names if name not in feed]:
            raise InvalidArgument(f"the inputs {missing} are missing from the feed")
        return dict(zip(names, map(Port.accept, self._inputs, [feed[name] for name in names]), strict=True))

    def _run_any(self, feed: Mapping[str, Any], wanted: tuple[str, ...], run_options: object) -> list[Array]:
        """Takes a feed that must be converted, or is wrong."""
        if (session := self._session_for(feed, run_options)) is not self:
            return session._run_numbers(wanted, feed, run_options)
        provider = self._open_provider()
        outputs = provider.runner.run(provider, wanted, self._accept(feed), run_options, is_accepted=True)
        assert outputs is not None
        return outputs

    def blobs(self, input_feed: Mapping[str, Any]) -> Mapping[str, Array]:
        """Returns the model's intermediate tensors for these inputs, by name and in order.

        All are computed by one plan.
        """
        if (session := self._session_for(input_feed)) is not self:
            return session.blobs(input_feed)
        arrays = self._accept(self._translator.encode(input_feed)[0] if self._translator else input_feed)
        names = self._open_provider().tensor_names([Type(port.dtype, arrays[port.name].shape) for port in self._inputs])
        tensors = dict(zip(names, self.run(names, input_feed) if names else (), strict=True))
        return _Lazy(names, tensors.__getitem__)

    @property
    def params(self) -> Mapping[str, Array]:
        """The model's weights, by name. They are read-only copies."""
        provider = self._open_provider()
        return _Lazy(provider.weight_names(), provider.weight)

    @property
    def quantization(self) -> Mapping[str, Any] | None:
        """What `load_profile` made of each layer, as `nnc -json` gives it.

        A model with open shapes must have run first.
        """
        return getattr(self._open_provider(), "quantization", None)

    def close(self) -> None:
        """Frees the session's threads and memory, and completes its training logs.

        Dropping the session does the same.
        """
        provider, self._provider = self._provider, None
        if provider is not None:
            provider.close()
        while self._overriding:
            self._overriding.popitem()[1].close()

    def __enter__(self) -> InferenceSession:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _is_caffe2_folder(path: str) -> bool:
    names = os.listdir(path)
    return "nnc.json" not in names and any(name.endswith(("predict_net.pb", "predict_net.pbtxt")) for name in names)


class _Lazy(Mapping[str, Array]):
    def __init__(self, names: Sequence[str], read: Any) -> None:
        self._names, self._read = dict.fromkeys(names), read

    def __getitem__(self, name: str) -> Array:
        if name not in self._names:
            raise KeyError(f"{name!r}{hint(name, list(self._names))}")
        array: Array = self._read(name)
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
