"""Glow's three tools, judged by ONNX Runtime, and their bundles as C programs call them."""

import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from PIL import Image

import suite
import testenv
from testenv import DATA, present

ROOT = Path(__file__).parent.parent
MNIST = DATA / "models" / "mnist_cntk.onnx"
IMAGENET = ["-image-mode=0to1", "-image-channel-order=RGB", "-use-imagenet-normalization"]


@pytest.fixture(scope="module", autouse=True)
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    names = ["./cmd/image-classifier", "./cmd/model-compiler", "./cmd/model-profiler"]
    subprocess.run(["go", "build", "-o", folder, *names], cwd=ROOT, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*args, status=0, stdin=b""):
    if not shutil.which(args[0]):
        pytest.skip(f"{args[0]} is not installed")
    done = subprocess.run(list(map(str, args)), input=stdin, capture_output=True, check=False)
    out, err = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, out + err
    return out, err


def scores(*args):
    """Every class's score for each image."""
    images = json.loads(run("image-classifier", *args, "-topk=100000", "-json")[0])["images"]
    return np.array([[c["probability"] for c in sorted(i["labels"], key=lambda c: c["label"])] for i in images])


def pictures(kind):
    return sorted(present(DATA / "images" / kind).glob("*.png"))


def reference(model, inputs):
    session = onnxruntime.InferenceSession(model)
    return np.concatenate(
        [session.run(None, {session.get_inputs()[0].name: x[None].astype(np.float32)})[0] for x in inputs]
    )


def planes(path):
    return np.asarray(Image.open(path).convert("RGB")).transpose(2, 0, 1) / 255


def digits():
    return [np.asarray(Image.open(path))[None] / 255 for path in pictures("mnist")]


def save(name, text):
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>\n' + text), name)
    return name


def flatten(shape, element="float"):
    """A model whose scores are its input, and so show how a file was read."""
    return save("flatten.onnx", f"g ({element}[{shape}] x) => ({element}[n, k] y) {{ y = Flatten(x) }}")


def noise(name, height=2, width=4, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    Image.fromarray(pixels).save(name)
    return pixels.astype(np.float64)


@pytest.fixture(scope="module")
def resnet18(tmp_path_factory):
    """Pretrained, with its input named as in the ONNX model zoo."""
    model = onnx.load(present(suite.MODELS["resnet18"].path()))
    model.graph.input[0].name = model.graph.node[0].input[0] = "data"
    path = tmp_path_factory.mktemp("model") / "resnet18.onnx"
    onnx.save(model, path)
    return path


def test_glows_own_command_line(resnet18):
    cat = pictures("imagenet")[0]
    Path("cat_285.png").symlink_to(cat)
    Path("resnet18.onnx").symlink_to(resnet18)
    out, _ = run(
        *[
            "image-classifier",
            "cat_285.png",
            "-image-mode=0to1",
            "-m",
            "resnet18.onnx",
            "-model-input-name=data",
            "-cpu",
        ]
    )
    line = re.fullmatch(
        r"Model: \.\nRunning 1 thread\(s\)\.\n File: cat_285.png\tLabel-K1: (\d+) \(probability: (-?\d+\.\d{4})\)\n",
        out,
    )
    want = reference(resnet18, [planes(cat)[::-1]])[0]
    assert line and int(line[1]) == want.argmax() and float(line[2]) == pytest.approx(want.max(), abs=1e-3)


def precision_flags(precision, *command):
    if precision == "int8":
        run("image-classifier", *command, "-dump-profile=profile.yaml")
    return {"float": [], "fp16": ["-convert-to-fp16"], "int8": ["-load-profile=profile.yaml"]}[precision]


# The least and the most error in a score, as a share of the greatest score. Too little means that the flag did nothing.
ERRORS = {"float": (0, 1e-4), "fp16": (1e-5, 1e-2), "int8": (1e-3, 0.15)}


def check_classes(got, want, precision):
    assert got.argmax(1).tolist() == want.argmax(1).tolist()
    least, most = ERRORS[precision]
    assert least <= np.abs(got - want).max() / np.abs(want).max() <= most


@pytest.mark.parametrize("precision", ERRORS)
@pytest.mark.exhaustive
def test_resnet18_classifies_as_onnxruntime_does(resnet18, precision):
    files = pictures("imagenet")
    mean, deviation = np.reshape([0.485, 0.456, 0.406], (3, 1, 1)), np.reshape([0.229, 0.224, 0.225], (3, 1, 1))
    want = reference(resnet18, [(planes(path) - mean) / deviation for path in files])
    command = [*files, "-m", resnet18, *IMAGENET]
    check_classes(scores(*command, *precision_flags(precision, *command)), want, precision)


@pytest.mark.parametrize("precision", ERRORS)
def test_mnist_gets_the_ten_digits(precision):
    command = [*pictures("mnist"), "-m", MNIST, "-i=0to1"]
    got = scores(*command, *precision_flags(precision, *command))
    assert got.argmax(1).tolist() == list(range(10))
    check_classes(got, reference(MNIST, digits()), precision)


def test_output_lines_and_exit_status():
    for i in range(3):
        np.save(f"{i}.npy", np.float32([[[1, 0, 0.5]]]) if i else np.float32([[[0, 2, 1]]]))
    Path("names.txt").write_bytes(b"\xef\xbb\xbfcat \r\n\r\ndog\r\nzebra %s\r\n")
    Path("list.txt").write_bytes(b"\xef\xbb\xbf0.npy \r\n\r\n1.npy\r\n2.npy")
    model = ["-m", "./" + flatten("n, 1, 1, 3"), "-backend=Interpreter"]
    flags = [
        "-input-image-list-file=list.txt",
        "-topk=2",
        "-labels=names.txt",
        "-expected-labels=0,2,1",
        "-minibatch=2",
        "-minibatch-threads=4",
    ]
    assert run("image-classifier", *model, *flags, status=2)[0] == (
        "Model: .\nRunning 2 thread(s).\n"
        " File: 0.npy\tLabel-K1: 1 (probability: 2.0000) dog\n\t\t\t\t\t\tLabel-K2: 2 (probability: 1.0000) zebra %s\n"
        " File: 0.npy doesn't match index: 0 in the top 2 pairs\n"
        " File: 1.npy\tLabel-K1: 0 (probability: 1.0000) cat\n\t\t\t\t\t\tLabel-K2: 2 (probability: 0.5000) zebra %s\n"
        " File: 2.npy\tLabel-K1: 0 (probability: 1.0000) cat\n\t\t\t\t\t\tLabel-K2: 2 (probability: 0.5000) zebra %s\n"
        " File: 2.npy doesn't match index: 1 in the top 2 pairs\n"
    )
    run("image-classifier", *model, *["0.npy"] * 256, "-expected-labels=" + ",".join("0" * 256), status=255)

    out, _ = run(
        "image-classifier",
        *model,
        "-",
        "-minibatch=0",
        "-compute-softmax",
        "-label-offset=1",
        stdin=b"0.npy 0.npy\r\n0.npy\n\n1.npy\n",
    )
    prompt, line = "Enter image filenames to classify: ", " File: 0.npy\tLabel-K1: 0 (probability: 0.6652)\n"
    assert out == "Model: .\nRunning 1 thread(s).\n" + prompt + 2 * line + prompt + line + prompt

    out, _ = run("image-classifier", *model, "0.npy", "-time", "-iterations=3", "-warmup=1")
    assert re.search(
        r"\nWall time per item \(s\): \d\.\d{4}\n File: .*\nAverage wall time per item .*\n +Best wall time", out
    )


@pytest.mark.parametrize(
    ("shape", "flags", "want"),
    [
        ("1, 3, 2, 4", "", lambda p: p[..., ::-1].transpose(2, 0, 1)),
        ("n, 3, h, w", "-i neg1to1 -image-channel-order=RGB", lambda p: p.transpose(2, 0, 1) * 2 / 255 - 1),
        ("4, 2, 4, 3", "-l=NHWC -i=neg128to127", lambda p: p[..., ::-1] - 128),
        (
            "1, 2, 4, 3",
            "-i=S16 -mean=1,2,3 -stddev=2,4,8",
            lambda p: (p[..., ::-1] - [1, 2, 3]) / [2, 4, 8] * 257 - 32768,
        ),
        (
            "1, 2, 4, 3",
            "-i=0to1 -use-imagenet-normalization",
            lambda p: ((p / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])[..., ::-1],
        ),
    ],
)
def test_pictures_are_prepared_by_glows_formula(shape, flags, want):
    images = [noise("0.png"), noise("1.ppm", seed=1), noise("2.bmp", seed=2)]
    got = scores("0.png", "1.ppm", "2.bmp", "-m", flatten(shape), "-minibatch=0", "-interpreter", *flags.split())
    np.testing.assert_allclose(got, [want(pixels).ravel() for pixels in images], rtol=1e-6, atol=1e-6)


def test_arrays_keep_their_channels():
    array = np.random.default_rng(0).integers(-128, 128, (2, 4, 5), np.int8)
    np.save("x.npy", array)
    got = scores("x.npy", "-m", flatten("1, 5, 2, 4"), "-input-layout=NHWC", "-i=0to255", "-interpreter")
    np.testing.assert_array_equal(got[0], array.transpose(2, 0, 1).ravel() + 128.0)
    np.save("x.npy", array.reshape(1, 40))
    np.testing.assert_array_equal(
        scores("x.npy", "-m", flatten("1, 40", "int64"), "-l=NonImage", "-interpreter")[0], array.ravel()
    )


def test_a_photograph_is_resized_with_a_note():
    Image.new("RGB", (64, 48), (250, 100, 10)).save("photo.jpg")
    command = ["photo.jpg", "-m", flatten("1, 3, 2, 4"), "-interpreter"]
    assert "photo.jpg: resized from 64x48 to 4x2" in run("image-classifier", *command)[1]
    np.testing.assert_allclose(scores(*command)[0], np.repeat([10, 100, 250], 8), atol=2)


def test_an_open_size_that_does_not_fit_gets_a_hint():
    noise("x.png")
    model = save("net.onnx", "g (float[1,3,h,w] x) => (float[1,12] y) <int64[2] s = {1, 12}> { y = Reshape(x, s) }")
    assert "own size, float32[1,3,2,4]" in run("image-classifier", "x.png", "-m", model, "-interpreter", status=1)[1]
    run("image-classifier", "x.png", "-m", model, "-interpreter", "-model-input=x,float,[1,3,2,2]")


def test_a_caffe_model_in_two_files():
    pictures("mnist")
    graph = (DATA / "models/caffe/mtcnn_det2.prototxt").read_text()
    Path("net.prototxt").write_text(re.sub(r"input_dim: *1\b", "input_dim: 10", graph, count=1))
    weights = DATA / "models/caffe/mtcnn_det2.caffemodel"
    want = []
    for i in range(3):
        np.save("x.npy", np.float32(noise(f"{i}.png", 24, 24, i)[None, ..., ::-1].transpose(0, 3, 1, 2) / 255))
        run("nnc", "run", "net.prototxt", "-weights", weights, "-input=x.npy", "-output=y.npz", "-backend=interpreter")
        want.append(np.load("y.npz")["prob1"].ravel())
    command = ["0.png", "1.png", "2.png", "-m", "net.prototxt", "-m", weights, "-i=0to1", "-output-name=prob1"]
    np.testing.assert_allclose(scores(*command, "-minibatch=2", "-interpreter"), want, rtol=1e-4)
    run("image-classifier", *command, "-emit-bundle=build")
    assert "Type: float<1 x 3 x 24 x 24>" in Path("build/net.h").read_text()


def test_several_inputs_and_outputs():
    text = """g (float[1,3,2,4] a, float[1,3,2,4] b) => (float[1,24] y, float[1,24] z) {
        y = Flatten(a) d = Sub(a, b) z = Flatten(d)
    }"""
    a, b = noise("a.png"), noise("b.png", seed=1)
    Path("a.txt").write_text("a.png\n")
    Path("b.txt").write_text("b.png\n")
    command = [
        "-m",
        save("two.onnx", text),
        "-model-input=b",
        "-model-input=a",
        "-input-image-list-file=b.txt,a.txt",
        "-i=0to1,0to255",
        "-interpreter",
    ]
    np.testing.assert_allclose(
        scores(*command, "-output-name=z")[0], (a - b / 255)[..., ::-1].transpose(2, 0, 1).ravel(), atol=1e-4
    )
    out, err = run("image-classifier", *command)
    assert "Label" not in out and "-output-name" in err
    run("image-classifier", *command, "-expected-labels=0", status=2)


def test_inputs_that_differ_in_their_batch_are_refused():
    noise("x.png")
    Path("x.txt").write_text("x.png\n")
    model = save("two.onnx", "g (float[3,2,4] a, float[4,3,2,4] b) => (float[4,3,2,4] y) { y = Add(a, b) }")
    flags = ["-model-input=a", "-model-input=b", "-input-image-list-file=x.txt,x.txt", "-interpreter"]
    assert (
        'input "b" takes 4 image(s) at once, and an earlier one 1'
        in run("image-classifier", "-m", model, *flags, status=1)[1]
    )


def test_labels_that_go_unchecked_get_a_warning():
    noise("x.png")
    flags = ["-expected-labels=99", "-dump-profile=profile.yaml", "-interpreter"]
    assert "-expected-labels is not checked" in run("image-classifier", "x.png", "-m", flatten("1, 3, 2, 4"), *flags)[1]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("image-classifier x.png -instrument-debug", 2, "-instrument-debug is not supported"),
        ("image-classifier x.png -backend=OpenCL", 2, "OpenCL is not supported"),
        ("image-classifier x.png -image-mod=0to1", 2, 'did you mean "-image-mode"'),
        ("image-classifier x.png -model-input-name=data", 1, 'inputs are ["x"], not "data"'),
        ("image-classifier x.png -expected-labels=1,2", 2, "2 labels for 1 images"),
        ("image-classifier x.png -l=NHWC", 1, "it has 4 channels"),
        ("image-classifier x.png -mean=1", 1, "each of the 3 channel"),
        ("image-classifier y.png", 1, "y.png"),
        ("image-classifier x.png -advisor=development", 2, "needs -trained-model"),
        ("model-compiler", 2, "-emit-bundle"),
        ("model-compiler -emit-bundle=out -backend=Interpreter", 2, "needs -backend=CPU"),
        ("model-compiler -emit-bundle=out -target=arm -mcpu=cortex-a7", 2, "32-bit ARM needs -mcpu"),
        ("model-compiler -emit-bundle=out -convert-placeholders", 2, "-convert-placeholders is not supported"),
        ("model-compiler -emit-bundle=out -model-input=x,int32,[1,3,2,4]", 1, "float32 in the model, not int32"),
        ("model-profiler -input-dataset=x,rawbin,dir,.", 2, "-dump-profile"),
        (
            "model-profiler -dump-profile=out -input-dataset=x,rawbin,dir,. -num-devices=2",
            2,
            "-num-devices is not supported",
        ),
        ("model-profiler -dump-profile=out -input-dataset=x,rawtxt,dir,.", 1, "flatten.onnx is not text"),
    ],
)
def test_refusals_name_their_cause(line, status, message):
    noise("x.png")
    assert message in run(*line.split(), "-m", flatten("1, 3, 2, 4"), status=status)[1]
    assert not Path("out").exists()


def write_samples():
    Path("raw").mkdir()
    for i, digit in enumerate(digits()):
        np.float32(digit).tofile(f"raw/{i}.bin")
        np.savetxt(f"{i}.txt", np.float32(digit[0]), delimiter=",")
    Path("list.csv").write_text("".join(f"{i}.txt,{i}\r\n" for i in range(10)))
    Path("fives").mkdir()
    for i in (0, 5):
        np.float32(digits()[i : i + 5]).tofile(f"fives/{i}.bin")


def test_the_profiler_agrees_with_the_classifier():
    def ranges(*command):
        run(*command, "-m", MNIST, "-dump-profile=profile.yaml")
        return {
            t["NodeOutputName"]: (t["Min"], t["Max"])
            for t in list(yaml.safe_load_all(Path("profile.yaml").read_text()))[2]
        }

    want = ranges("image-classifier", *pictures("mnist"), "-i=0to1")
    logits = reference(MNIST, digits())
    assert any(np.allclose(np.float64(found), (logits.min(), logits.max()), atol=1e-3) for found in want.values())
    write_samples()
    assert ranges("model-profiler", "-input-dataset=Input3,rawbin,dir,raw") == want
    assert ranges("model-profiler", "-input-dataset=Input3,rawtxt,file,list.csv,.") == want
    assert (
        ranges("model-profiler", "-input-dataset=Input3,rawbin,dir,fives", "-model-input=Input3,float,[5,1,28,28]")
        == want
    )


# The compiler's flags, the C compiler and the launcher for each machine.
MACHINES = {
    "native": ([], ["cc"], []),
    "aarch64": (["-target=aarch64", "-mcpu=cortex-a53"], ["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"]),
}


@pytest.mark.parametrize(
    ("machine", "precision"),
    testenv.cases(itertools.product(MACHINES, ERRORS), quick=[("native", "float"), ("aarch64", "int8")]),
)
def test_the_static_example(machine, precision):
    target, compiler, launcher = MACHINES[machine]
    flags = precision_flags(precision, *pictures("mnist"), "-m", MNIST, "-i=0to1")
    run(compiler[0], "--version")
    assert (
        run(
            "model-compiler",
            "-backend=CPU",
            f"-model={MNIST}",
            "-network-name=mnist",
            "-emit-bundle=build",
            *target,
            *flags,
        )[0]
        == ""
    )
    assert sorted(os.listdir("build")) == ["mnist.h", "mnist.o", "mnist.weights.bin", "mnist.weights.txt"]
    run(
        *compiler,
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Ibuild",
        ROOT / "examples/bundle/static.c",
        "build/mnist.o",
        "-lm",
        "-o",
        "digit",
    )
    want = reference(MNIST, digits())
    for digit, path in enumerate(pictures("mnist")):
        best, score = run(*launcher, "./digit", stdin=Image.open(path).tobytes())[0].split()
        assert int(best) == digit and abs(float(score) - want[digit].max()) <= ERRORS[precision][1] * np.abs(want).max()


def test_every_tool_takes_the_advisor_flags():
    write_samples()
    for name, *line in (
        ("image-classifier", pictures("mnist")[0]),
        ("model-compiler", "-emit-bundle=build"),
        ("model-profiler", "-dump-profile=profile.yaml", "-input-dataset=Input3,rawbin,dir,raw"),
    ):
        run(name, *line, "-m", MNIST, "-advisor=development", f"-training-log={name}")
        assert b'"observation"' in Path(name, "schedule.log").read_bytes()
        assert f"Examples:\n  {name} " in run(name, "-help")[0]


def test_the_classifier_writes_a_bundle_and_dumps():
    noise("x.png")
    model = save("net.onnx", "g (float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Relu(x) }")
    dumps = [
        "-dump-graph",
        "-dump-ir",
        "-dump-graph-DAG=last.dot",
        "-dump-graph-DAG-before-compile=first.dot",
        "-trace-path=trace.json",
    ]
    out, _ = run("image-classifier", "x.png", "-m", model, "-minibatch=5", "-emit-bundle=build", *dumps)
    assert "Type: float<5 x 3 x 2 x 4>" in Path("build/net.h").read_text()
    assert "float32[5,3,2,4]" in out and "nnc_map_" in out
    assert all(Path(name).read_text().startswith("digraph") for name in ("first.dot", "last.dot"))
    assert json.loads(Path("trace.json").read_text())["traceEvents"]
