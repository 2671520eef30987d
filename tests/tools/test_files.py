"""Files as people have them give the value of a clean one, or a message that names the cause."""

import io

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

import armnnpy
from armnnpy import ArmnnWarning, InvalidArgumentError, Network, Quantization, TensorInfo
from armnnpy.tools import InputOptions, read_input

TABLE = np.array([[1.5, -2, 3], [4, 5, 6]], "float32")
COLOURS = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255]], [[0, 0, 0], [51, 51, 51], [255, 255, 255]]], "uint8")
GREYS = COLOURS[..., 0]


@pytest.fixture
def read(tmp_path):
    """Saves the bytes under a name with a space and an accent, and reads them for an input."""

    def read(suffix, data, shape=(1, 2, 3), dtype="float32", quantization=None, **options):
        network, path = Network(), tmp_path / f"café photo{suffix}"
        network.add_output(network.add_input(TensorInfo(shape, dtype, quantization), "x"))
        path.write_bytes(data)
        array = read_input(armnnpy.load(network, "ref"), path, options=InputOptions(**options))
        assert array.dtype == dtype
        return array.tolist()

    return read


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def png(pixels, mode=None, **options):
    picture = Image.fromarray(pixels)
    return saved((picture.convert(mode) if mode else picture).save, "PNG", **options)


TENSORS = {
    "npy": (".npy", saved(np.save, TABLE)),
    "Fortran order": (".npy", saved(np.save, np.asfortranarray(TABLE))),
    "big-endian float64": (".npy", saved(np.save, TABLE.astype(">f8"))),
    "flat": (".NPY", saved(np.save, TABLE.ravel())),
    "npz by name": (".npz", saved(np.savez, other=-TABLE, x=TABLE)),
    "lone npz": (".npz", saved(np.savez_compressed, anything=TABLE)),
    "raw": (".bin", TABLE.tobytes()),
    "raw without a suffix": ("", TABLE.tobytes()),
    "commas": (".csv", b"\xef\xbb\xbf1.5,-2,3\r\n4,5,6\r\n\r\n"),
    "spaces": (".txt", b"# saved by numpy\n1.5e+00 -2 3\n4\t5  6"),
    "decimal commas": (".csv", b"1,5;-2;3\n4;5;6\n"),
    "decimal commas and tabs": (".tsv", b"1,5\t-2\t3\n4\t5\t6\n"),
    "text with the size of raw values": (".dat", b"# sample\n1.5 -2 3 4 5 6\n"),
    "UTF-16": (".txt", "1.5 \N{MINUS SIGN}2 3 4 5 6".encode("utf-16")),
    "Excel's hint": (".csv", b"sep=;\n1,500;-2,0;3\n4;5;6\n"),
    "wrapped by numpy": (".txt", b"[[ 1.5 -2.\n   3. ]\n [ 4.   5.\n   6. ]]"),
    "one column": (".csv", b"1.5\n-2\n3\n4\n5\n6"),
    "JSON": (".json", b"[[1.5, -2, 3], [4, 5, 6]]"),
}


@pytest.mark.parametrize("form", TENSORS)
def test_tensor_files(read, form):
    assert read(*TENSORS[form]) == [TABLE.tolist()]


@pytest.mark.parametrize(
    ("suffix", "data", "message"),
    [
        (".npy", saved(np.save, TABLE.T), r"the shape \(3, 2\), but input 'x' is float32\[1,2,3\]"),
        (".npy", saved(np.save, TABLE)[:-4], "numpy cannot read"),
        (".npy", saved(np.save, np.array([None])), "numpy cannot read"),
        (".npy", saved(np.save, TABLE * np.float64(1e300)), "holds 1.5e\\+300"),
        (".npz", saved(np.savez, a=TABLE, b=TABLE), "none for 'x'"),
        (".bin", bytes(23), "has 23 bytes.*24 bytes"),
        (".csv", b"a,b,c\n1,2,3\n4,5,6", "Line 1 .* 'a', not a number"),
        (".csv", b"1,,3\n4,5,6", "Line 1 .* empty field"),
        (".csv", b"1,2,3\n,5,6", "Line 2 .* empty field"),
        (".csv", b"#DIV/0!,2,3\n4,5,6", "Line 1 .* '#DIV/0!'"),
        (".csv", b'"4,000.5",2\n4,5,6', 'Line 1 .* "4,000.5", whose comma'),
        (".csv", b"1,2\n3,4\n5,6", "Transpose it"),
        (".csv", b"1,2,3,4\n5,6", "line 1 has 4 values, and line 2 has 2"),
        (".json", b"[[1, 2, 3, 4],\n [5, 6]]", "line 1 has 4 values, and line 2 has 2"),
        (".tsv", b"1,250\t2\t3\n4\t5\t6", "Line 1 .* 1,250, whose comma could mark decimals or thousands"),
        (".csv", b"1.250;2,5;3\n4;5;6", "Line 1 .* 2,5, whose comma"),
        (".txt", b"1,5 2\n4,5 6", "spaces, but also has 1,5"),
        (".png", png(GREYS)[:45], "café photo.png"),
        (".jpg", b"<html>Not found</html>", "damaged"),
        (".txt", b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(read, suffix, data, message):
    with pytest.raises(InvalidArgumentError, match=message):
        read(suffix, data)


def test_rows_are_not_reflowed_but_a_vector_may_be_wrapped(read):
    with pytest.raises(InvalidArgumentError, match=r"a table of \(2, 6\)"):
        read(".csv", b"1,2,3,4,5,6\n7,8,9,10,11,12", (3, 4))
    with pytest.raises(InvalidArgumentError, match=r"rows of .* differ"):
        read(".csv", b"1,2,3,4\n5,6", (-1, 3))
    with pytest.warns(ArmnnWarning, match="If it numbers the columns"):
        read(".csv", b"0,1,2\n7,8,9", (-1, 3))
    assert read(".csv", b"1,2,3,4\n5,6", (1, 6)) == [[1, 2, 3, 4, 5, 6]]


def test_real_values_are_quantized_only_when_asked(read):
    target = {"shape": (3,), "dtype": "int8", "quantization": Quantization(0.5, 1)}
    assert read(".txt", b"1.25 -1.25 900", **target, quantize=True) == [4, -2, 127]
    assert read(".txt", b"1 -1 90", **target) == [1, -1, 90]
    with pytest.raises(InvalidArgumentError, match=r"holds 1.25.*--quantize"):
        read(".txt", b"1.25 -1 90", **target)


def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was turned, so a viewer rotates the picture clockwise
    return png(np.rot90(COLOURS).copy(), exif=exif)


def with_clear_corner():
    pixels = np.dstack([COLOURS, np.full((2, 3), 255, "uint8")])
    pixels[1, 2] = 0
    return png(pixels)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (png(COLOURS), COLOURS),
        (png(COLOURS, "P"), COLOURS),
        (with_clear_corner(), COLOURS),
        (sideways(), COLOURS),
        (png(GREYS), np.dstack([GREYS] * 3)),
        (png(GREYS.astype("uint16") * 257), np.dstack([GREYS] * 3)),
    ],
    ids=["RGB", "palette", "alpha", "EXIF", "grey", "16-bit"],
)
def test_pictures(read, data, expected):
    assert read(".png", data, (1, 2, 3, 3), "uint8") == [expected.tolist()]


def test_a_picture_in_memory_is_read_as_its_file_is(tmp_path):
    network = Network()
    network.add_output(network.add_input(TensorInfo((1, 4, 4, 3), "int8", Quantization(1))))
    model, picture = armnnpy.load(network, "ref"), Image.fromarray(COLOURS)
    picture.save(tmp_path / "colours.png")
    expected = read_input(model, tmp_path / "colours.png")
    for source in (picture, COLOURS, Image.open(io.BytesIO(sideways())), av.VideoFrame.from_image(picture)):
        np.testing.assert_array_equal(read_input(model, source), expected, strict=True)
    for source in (COLOURS / 255, np.zeros((3, 8, 8), "uint8"), None):
        with pytest.raises(InvalidArgumentError, match="A picture in memory is"):
            read_input(model, source)


def test_a_photograph_beyond_pillows_limit_is_read(read, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2)
    assert read(".png", png(COLOURS), (1, 2, 3, 3), "uint8") == [COLOURS.tolist()]
    assert Image.MAX_IMAGE_PIXELS == 2
    with pytest.raises(InvalidArgumentError, match=r"has over 500 megapixels, too many to decode\. Save it smaller\.$"):
        read(".pgm", b"P5 30000 30000 255 ", (1, 2, 3, 3), "uint8")


def test_a_picture_for_channels_first_and_for_open_sides(read):
    wide = np.tile(COLOURS, (1, 2, 1))
    assert read(".png", png(wide), (1, 3, 2, 6), "uint8") == [wide.transpose(2, 0, 1).tolist()]
    assert read(".png", png(wide), (1, -1, -1, 3), "uint8") == [wide.tolist()]


@pytest.mark.parametrize("shape", [(1, 1960), (1, 500, 1), (1, 5, 5, 6)])
def test_a_picture_is_not_squeezed_into_another_kind_of_input(read, shape):
    with pytest.raises(InvalidArgumentError, match="not one picture"):
        read(".png", png(GREYS), shape)


def test_pixels_in_a_tensor_file_are_not_scaled_in_silence(read):
    with pytest.warns(ArmnnWarning, match="enter unscaled"):
        assert read(".npy", saved(np.save, GREYS)) == [GREYS.tolist()]


def test_pixel_scaling(read):
    data, shape = png(np.array([[0, 255]], "uint8")), (1, 1, 2, 1)
    assert np.ravel(read(".png", data, shape, "int8", Quantization(1))).tolist() == [-128, 127]
    assert np.ravel(read(".png", data, shape, "int8", Quantization(0.5), mean=5, std=10)).tolist() == [-1, 50]
    with pytest.warns(ArmnnWarning, match="from -1 to 1"):
        assert np.ravel(read(".png", data, (1, 1, 2, 3))).tolist() == [-1] * 3 + [1] * 3


def test_cropping_and_padding(read):
    stripes = png(np.array([[10, 200, 200, 10]] * 2, "uint8"))
    assert read(".png", stripes, (2, 2), "uint8", resize="crop") == [[200, 200]] * 2
    assert [row[1] for row in read(".png", stripes, (4, 4), "uint8", resize="pad")] == [0, 200, 200, 0]


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_recordings(read, subtype):
    stereo = np.array([[0.5, 0.0], [-0.5, -0.5]])
    with pytest.warns(ArmnnWarning, match="keep their own, 8,000 Hz"):
        assert read(".wav", saved(soundfile.write, stereo, 8000, subtype, format="WAV"), (1, 2)) == [[0.25, -0.5]]


def test_a_recording_is_resampled_and_padded(read):
    def tone(count):
        return np.sin(2 * np.pi * 5 * np.arange(count) / count) / 2

    data = saved(soundfile.write, tone(480), 48_000, "FLOAT", format="WAV")
    with pytest.warns(ArmnnWarning, match="160 samples and the model takes 200"):
        samples = read(".wav", data, (200,), sample_rate=16_000)
    np.testing.assert_allclose(samples[50:110], tone(160)[50:110], atol=1e-4)  # the filter rings at the two ends
    assert samples[160:] == [0] * 40


@pytest.mark.parametrize(
    ("shape", "dtype", "quantization", "reason"),
    [
        ((1, 49, 10), "float32", None, "one long axis"),
        ((-1, 1), "float32", None, "one long axis"),
        ((1, 1960), "int8", Quantization(0.1, -128), "values from 0 to 25.5"),
        ((1, 490), "int16", Quantization(0.0075), "values from -246 to 246"),
        ((1, 256), "int32", None, "ids"),
        ((1, 1, 257), "float32", None, "spectrum"),
    ],
)
def test_a_recording_is_refused_for_an_input_that_is_plainly_no_waveform(read, shape, dtype, quantization, reason):
    with pytest.raises(InvalidArgumentError, match=f"not a mono waveform: .*{reason}"):
        read(".wav", saved(soundfile.write, np.zeros(9), 8000, format="WAV"), shape, dtype, quantization)
