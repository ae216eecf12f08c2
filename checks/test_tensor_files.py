"""Files that NumPy, ONNX and Pillow write go through `nnc run`, and what nnc writes is read back by them."""

import io
import struct
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image, ImageOps

DTYPES = "float16 float32 float64 bool int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
NAME = "/block/y:0"


@pytest.fixture
def through(program, tmp_path):
    """Passes a file through a model that returns its input."""

    def run(contents, dtype, shape, *flags):
        x, y = (
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name in ("a/x=:0", NAME)
        )
        graph = helper.make_graph([helper.make_node("Identity", [x.name], [y.name])], "same", [x], [y])
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
        (tmp_path / "my data").write_bytes(contents)
        command = [
            program,
            "run",
            "m.onnx",
            "-backend=interpreter",
            "-input=a/x=:0=my data",
            "-output=y.npz",
            "-output-dir=.",
            *flags,
        ]
        subprocess.run(command, cwd=tmp_path, check=True)
        result, proto = np.load(tmp_path / "y.npz")[NAME], onnx.load_tensor(tmp_path / "output_0.pb")
        np.testing.assert_array_equal(numpy_helper.to_array(proto), result, strict=True)
        return result

    return run


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


FORMS = {
    "plain": lambda f, x: np.save(f, x),
    "fortran": lambda f, x: np.save(f, x.copy(order="F")),
    "big-endian": lambda f, x: np.save(f, x.astype(x.dtype.newbyteorder(">"), order="F")),
    "version 2": lambda f, x: np.lib.format.write_array(f, x, (2, 0)),
    "version 3": lambda f, x: np.lib.format.write_array(f, x, (3, 0)),
    "npz": lambda f, x: np.savez(f, x),
    "compressed": lambda f, x: np.savez_compressed(f, other=np.ones(3), **{"a/x=:0": x}),
    "pb": lambda f, x: f.write(numpy_helper.from_array(x).SerializeToString()),
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays(through, form):
    for dtype, shape in [
        *((dtype, (2, 3, 4)) for dtype in DTYPES),
        ("float32", ()),
        ("int64", (5,)),
        ("float32", (0, 2)),
    ]:
        x = np.asarray(np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 100, shape)).astype(dtype)
        np.testing.assert_array_equal(through(written(lambda f, x=x: FORMS[form](f, x)), dtype, shape), x, strict=True)


def picture():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [*((mode, "png") for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]), ("RGB", "bmp"), ("P", "gif"), ("RGBA", "webp")],
)
def test_lossless_pictures(through, mode, kind):
    data = written(lambda f: picture().convert(mode).save(f, kind, lossless=True))
    want = np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))[..., :3]
    np.testing.assert_array_equal(through(data, "uint8", (1, "h", "w", 3))[0], want)
    planes = through(data, "float32", ("n", 3, 6, 9), "-image-mode=imagenet", "-image-channel-order=bgr")[0]
    np.testing.assert_allclose(
        planes.transpose(1, 2, 0)[..., ::-1], (want / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], atol=1e-5
    )
    np.testing.assert_allclose(
        through(data, "float32", (1, 1, 6, 9))[0, 0] * 255, Image.fromarray(want).convert("L"), atol=0.6
    )


def assert_as_in_pillow(through, data, levels=0):
    want = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA"))[..., :3]
    got = through(data, "uint8", ("h", "w", 3))
    assert got.shape == want.shape
    np.testing.assert_allclose(got.astype(int), want, atol=levels)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_tiff(through, mode, compression):
    assert_as_in_pillow(through, written(lambda f: picture().convert(mode).save(f, "tiff", compression=compression)))


@pytest.mark.parametrize(("mode", "tags"), [("LA", {}), ("CMYK", {}), ("F", {}), ("RGB", {284: 2}), ("L", {266: 2})])
def test_other_tiff_is_refused(through, capfd, mode, tags):
    with pytest.raises(subprocess.CalledProcessError):
        through(written(lambda f: picture().convert(mode).save(f, "tiff", tiffinfo=tags)), "uint8", ("h", "w", 3))
    assert "save it as PNG" in capfd.readouterr().err


@pytest.mark.parametrize("kind", ["png", "tiff", "ppm"])
def test_sixteen_bits_span_the_same_range(through, kind):
    levels = np.random.default_rng(0).integers(0, 65536, (6, 9), np.uint16)
    got = through(written(lambda f: Image.fromarray(levels).save(f, kind)), "float32", ("h", "w"))
    np.testing.assert_allclose(got, levels / 65535, atol=1e-7)


@pytest.mark.parametrize("size", [(9, 6), (34, 17)])
@pytest.mark.parametrize(
    ("mode", "kind", "subsampling"),
    [("RGB", "webp", 2), ("RGBA", "webp", 2), ("L", "webp", 2), ("RGB", "jpeg", 1), ("RGB", "jpeg", 2)],
)
def test_lossy_pictures(through, mode, kind, subsampling, size):
    original = picture().convert(mode).resize(size, Image.NEAREST)
    data = written(lambda f: original.save(f, kind, quality=90, subsampling=subsampling))
    assert_as_in_pillow(through, data, levels=1 if kind == "webp" else 3)


@pytest.mark.parametrize("kind", ["png", "gif"])
def test_colour_under_a_transparent_palette_entry_is_kept(through, kind):
    indexed = picture().convert("RGB").quantize(8)
    assert_as_in_pillow(through, written(lambda f: indexed.save(f, kind, transparency=3, comment="ahead of the frame")))


@pytest.mark.parametrize("options", [{}, {"transparency": 3}, {"transparency": 3, "include_color_table": True}])
def test_gif_frame_smaller_than_its_canvas(through, options):
    data = bytearray(written(lambda f: picture().convert("RGB").quantize(8).save(f, "gif", **options)))
    frame = data.index(b"," + struct.pack("<4H", 0, 0, 9, 6))
    data[6:10], data[frame + 1 : frame + 5] = struct.pack("<2H", 14, 11), struct.pack("<2H", 3, 2)
    if "include_color_table" in options:
        data[13:37] = bytes(24)  # the global table, which the frame's own overrides
    assert_as_in_pillow(through, data)


@pytest.mark.parametrize("margin", [0, 4])
@pytest.mark.parametrize(("kind", "lossless"), [("webp", True), ("webp", False), ("gif", True), ("png", True)])
def test_animation_gives_its_first_frame(through, kind, lossless, margin):
    first = ImageOps.expand(picture(), margin)  # WebP's encoder crops a transparent margin off the frame
    data = written(lambda f: first.save(f, kind, save_all=True, append_images=[first.rotate(180)], lossless=lossless))
    assert_as_in_pillow(through, data, levels=0 if lossless else 1)


@pytest.mark.parametrize("orientation", [3, 6, 7])
@pytest.mark.parametrize(("kind", "frames"), [("png", 1), ("tiff", 1), ("webp", 1), ("webp", 2)])
def test_other_formats_are_turned_upright(through, kind, frames, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    more = {"save_all": True, "append_images": [picture().rotate(180)]} if frames > 1 else {}
    assert_as_in_pillow(through, written(lambda f: picture().save(f, kind, exif=exif, lossless=True, **more)))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_is_turned_upright(through, mode, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    data = written(
        lambda f: picture().convert("RGB").convert(mode).save(f, "jpeg", exif=exif, quality=100, subsampling=0)
    )
    want = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    np.testing.assert_allclose(through(data, "float32", ("h", "w", 3), "-image-mode=0to255"), want, atol=3)


def test_resizing_is_bilinear(through):
    original = picture().convert("RGB").resize((90, 60))
    got = through(written(lambda f: original.save(f, "png")), "float32", (1, 16, 20, 3), "-image-mode=0to255")[0]
    np.testing.assert_allclose(got, original.resize((20, 16), Image.BILINEAR), atol=1.5)
