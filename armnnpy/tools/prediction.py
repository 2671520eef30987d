"""Running a model on files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from armnnpy.errors import ArmnnError, InvalidArgumentError
from armnnpy.parsers.labels import read_labels
from armnnpy.runtime import Model
from armnnpy.tensor import Array
from armnnpy.tools.drawing import draw_classes, draw_detections, draw_mask, draw_overlay
from armnnpy.tools.entry_point import EntryPoint
from armnnpy.tools.files.frames import Frame, picture_in_memory
from armnnpy.tools.files.images import Photo
from armnnpy.tools.files.inputs import InputOptions, picture_value, read_values
from armnnpy.tools.plain import plain
from armnnpy.tools.postprocess import Finding, Postprocessor
from armnnpy.tools.samples import Paths, Sample, group_files, read_samples
from armnnpy.utils.files import PathLike

_MOST_LISTED_VALUES = 10_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """One run. If its files could not be read or run, it has only an `error`."""

    files: tuple[Path, ...]
    outputs: dict[str, Array] = field(default_factory=dict, repr=False)
    kind: str = ""
    """What the findings are: "classes", "detections" or "segments". Empty if the outputs are none of those."""
    findings: list[Finding] = field(default_factory=list)
    mask: Array | None = field(default=None, repr=False)
    error: str = ""
    _photo: Photo | None = field(default=None, repr=False)
    frame: int | None = None
    """In a stream, the number of the frame or of the recording's window, from 0."""
    time: float | None = None
    """In a stream, the seconds from the start of the file to that frame or window."""
    progress: float = field(default=1.0, repr=False)
    """How much of the file has been run, from 0 to 1."""

    def picture(self, overlay: bool = False) -> Image.Image | None:
        """The input with its detections drawn, or its segmentation mask. None for any other result.

        With `overlay`, a mask is laid over the input with a legend, and a frame of a stream shows its classes.
        """
        if self._photo is None:
            return None
        if self.kind == "detections":
            return draw_detections(self._photo, self.findings)
        if self.mask is None:
            return draw_classes(self._photo, self.findings) if overlay else None
        return draw_overlay(self._photo, self.mask, self.findings) if overlay else draw_mask(self._photo, self.mask)

    def as_dict(self) -> dict[str, Any]:
        outputs = [
            {"name": name, "shape": array.shape, "dtype": array.dtype}
            | ({"values": array} if array.size <= _MOST_LISTED_VALUES else {})
            for name, array in self.outputs.items()
        ]
        place = {} if self.frame is None else {"frame": self.frame, "time": self.time}
        fields = {"kind": self.kind, "findings": self.findings, "outputs": outputs, "error": self.error or None}
        return plain({"files": self.files, **place, **fields})


def read_input(
    model: Model,
    path: PathLike | Image.Image | Array,
    position: int = 0,
    options: InputOptions | None = None,
    *,
    signature: str | None = None,
) -> Array:
    """A tensor file, picture or recording as the array for one of the model's inputs.

    Args:
        model: A loaded model.
        path: A file, or a picture in memory: a PIL image, a PyAV frame, or uint8 pixels in RGB order, channels last.
        position: Which of the inputs it is for.
        options: How it becomes the input.
        signature: The key of the signature whose input it is, if not the main network's.
    """
    inputs, options = EntryPoint(model, signature).inputs, options or InputOptions()
    if not 0 <= position < len(inputs):
        raise InvalidArgumentError(f"The model has {len(inputs)} inputs, so none has the position {position}.")
    if not isinstance(path, str | os.PathLike):
        return picture_value(Frame(picture_in_memory(path)), inputs[position], options).array
    [value] = read_values(path, inputs[position], options, first_only=True)
    return value.array


def run(
    model: Model,
    paths: Paths = (),
    *,
    labels: PathLike | Sequence[str] | None = None,
    options: InputOptions | None = None,
    dequantize: bool = False,
    top: int | None = None,
    threshold: float = 0.5,
    iterations: int = 1,
    signature: str | None = None,
) -> Iterator[Prediction]:
    """Runs the model on each file, from fresh state, as the result is iterated. A bad file does not stop the rest.

    A stream gives a prediction for each frame or window, and the model's state carries from one to the next. A video
    is always a stream. `options` can make one of a recording, an animation or a TIFF.

    Args:
        model: A loaded model.
        paths: Files and folders. A model with several inputs takes a file for each in turn, or .npz files that
            hold them all. With none, it runs once on random values.
        labels: Class names, or their file. The default is those packed in the model.
        options: How files become inputs.
        dequantize: Gives quantized outputs as real values. Scores are real values in any case.
        top: How many classes to list. The default is 5, if there are labels or the output is of probabilities.
        threshold: The lowest score of a detection that is listed.
        iterations: How many times to run each file, or a stream's start, so that a profile has more than a cold run.
        signature: The key of the signature to run, in place of the main network.
    """
    entry, options = EntryPoint(model, signature), options or InputOptions()
    for name, count in (("top", top), ("iterations", iterations)):
        if count is not None and count < 1:
            raise InvalidArgumentError(f"{name} must be 1 or more, not {count}.")
    if isinstance(labels, str | os.PathLike):
        labels = read_labels(labels)
    given = [] if labels is None else [str(label) for label in labels]
    postprocessor = Postprocessor(entry.network, given, entry.packed_labels, top, threshold)
    groups = group_files(paths, entry, options) or [()]

    def outcomes(files: tuple[Path, ...]) -> Iterator[tuple[Sample, list[Array]] | ArmnnError]:
        """Each sample of these files with its outputs, up to the first error."""
        try:
            for index, sample in enumerate(read_samples(entry, files, options)):
                if index == 0:
                    for _ in range(iterations - 1):
                        model.reset()
                        entry.run(sample.arrays)
                    model.reset()
                yield sample, entry.run(sample.arrays)
        except ArmnnError as error:
            yield error

    def predict(files: tuple[Path, ...], sample: Sample, stored: list[Array]) -> Prediction:
        real = [binding.dequantize(array) for binding, array in zip(entry.outputs.values(), stored)]
        kind, findings, mask = postprocessor.read(real, sample.photo)
        outputs = dict(zip(entry.outputs, real if dequantize else stored))
        # A list of a folder's predictions must not hold pictures that nothing would draw.
        photo = sample.photo if kind in ("detections", "segments") or sample.place else None
        place = {} if sample.place is None else sample.place._asdict()
        return Prediction(files, outputs, kind, findings, mask, _photo=photo, **place)

    return (
        _failure(files, outcome) if isinstance(outcome, ArmnnError) else predict(files, *outcome)
        for files in groups
        for outcome in outcomes(files)
    )


def _failure(files: tuple[Path, ...], error: ArmnnError) -> Prediction:
    names_its_file = not files or any(str(file) in str(error) for file in files)
    return Prediction(files, error=str(error) if names_its_file else f"{files[0]}: {error}")
