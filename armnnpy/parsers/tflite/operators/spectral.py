"""The custom operators of LiteRT's audio front end, and the Hadamard rotation of quantized language models."""

from armnnpy.errors import ParseError
from armnnpy.layers.spectral import AudioSpectrogramDescriptor, HadamardRotationDescriptor, MfccDescriptor
from armnnpy.parsers.tflite.operator import Operator, operator
from armnnpy.tensor import TensorInfo


@operator("AudioSpectrogram", AudioSpectrogramDescriptor(16, 8), (64, 1))
def _spectrogram(op: Operator) -> None:
    window, stride = _whole_options(op, "window_size", "stride")
    op.emit(AudioSpectrogramDescriptor(window, stride, bool(op.custom_options().get("magnitude_squared"))))


@operator("Mfcc", MfccDescriptor(), (1, 4, 257), TensorInfo((1,), "int32"))
def _mfcc(op: Operator) -> None:
    counts = _whole_options(op, "dct_coefficient_count", "filterbank_channel_count")
    op.emit(MfccDescriptor(*counts, *_whole_options(op, "lower_frequency_limit", "upper_frequency_limit")))


@operator("aeq.hadamard_rotation", HadamardRotationDescriptor(64), (1, 4, 128))
def _hadamard_rotation(op: Operator) -> None:
    """The options also list signs. LiteRT does not apply them, and its quantizer writes only ones."""
    op.emit(HadamardRotationDescriptor(*_whole_options(op, "hadamard_size")))


def _whole_options(op: Operator, *names: str) -> list[int]:
    """These custom options. As in LiteRT, a fraction is dropped."""
    options = op.custom_options()
    for name in names:
        if not isinstance(options.get(name), int | float) or not abs(options[name]) < 2**31:
            raise ParseError(f"the option {name} is missing, or not a 32-bit number")
    return [int(options[name]) for name in names]
