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
from armnnpy.tools.drawing import draw_detections, draw_mask
from armnnpy.tools.files.images import Photo
from armnnpy.tools.files.inputs import InputOptions
from armnnpy.tools.files.results import unique
from armnnpy.tools.plain import plain
from armnnpy.tools.postprocess import Finding, Reading, interpret, labels_do_not_fit
from armnnpy.tools.samples import Paths, Sample, group_files, read_one, read_sample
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

    def picture(self) -> Image.Image | None:
        """The input with its detections drawn, or its segmentation mask. None for any other result."""
        if self._photo is None:
            return None
        return draw_detections(self._photo, self.findings) if self.mask is None else draw_mask(self._photo, self.mask)

    def as_dict(self) -> dict[str, Any]:
        outputs = [
            {"name": name, "shape": array.shape, "dtype": array.dtype}
            | ({"values": array} if array.size <= _MOST_LISTED_VALUES else {})
            for name, array in self.outputs.items()
        ]
        fields = {"kind": self.kind, "findings": self.findings, "outputs": outputs, "error": self.error or None}
        return plain({"files": self.files, **fields})


def read_input(model: Model, path: PathLike, position: int = 0, options: InputOptions | None = None) -> Array:
    """A tensor file, picture or recording as the array for one of the model's inputs."""
    _require_model(model)
    if not 0 <= position < len(model.inputs):
        raise InvalidArgumentError(f"The model has {len(model.inputs)} inputs, so none has the position {position}.")
    return read_one(model, position, path, options or InputOptions())[0]


def run(
    model: Model,
    paths: Paths = (),
    *,
    labels: PathLike | Sequence[str] | None = None,
    options: InputOptions | None = None,
    dequantize: bool = False,
    top: int = 5,
    threshold: float = 0.5,
    iterations: int = 1,
) -> Iterator[Prediction]:
    """Runs the model on each file, from fresh state, as the result is iterated. A bad file does not stop the rest.

    Args:
        model: A loaded model.
        paths: Files and folders. A model with several inputs takes a file for each in turn, or .npz files that
            hold them all. With none, it runs once on random values.
        labels: Class names, or their file. The default is those packed in the model.
        options: How files become inputs.
        dequantize: Gives quantized outputs as real values. Scores are real values in any case.
        top: How many classes to list.
        threshold: The lowest score of a detection that is listed.
        iterations: How many times to run each file, so that a profile has more than a cold run.
    """
    _require_model(model)
    for name, count in (("top", top), ("iterations", iterations)):
        if count < 1:
            raise InvalidArgumentError(f"{name} must be 1 or more, not {count}.")
    if isinstance(labels, str | os.PathLike):
        labels = read_labels(labels)
    given = [] if labels is None else [str(label) for label in labels]
    groups, packed = group_files(paths, len(model.inputs)) or [()], model.metadata.labels

    def read(outputs: list[Array], sample: Sample) -> Reading:
        if reading := interpret(outputs, sample.photo, given or packed, top, threshold):
            return reading
        if given:
            raise labels_do_not_fit(given, outputs)
        return interpret(outputs, sample.photo, (), top, threshold) or Reading("", [])

    def predict(files: tuple[Path, ...]) -> Prediction:
        try:
            sample = read_sample(model, files, options or InputOptions())
            for _ in range(iterations):
                model.reset()
                stored = model.run(*sample.arrays)
        except ArmnnError as error:
            named = not files or any(str(file) in str(error) for file in files)
            return Prediction(files, error=str(error) if named else f"{files[0]}: {error}")
        real = [binding.dequantize(array) for binding, array in zip(model.outputs, stored)]
        taken: set[str] = set()
        names = [unique(binding.name or "output", taken) for binding in model.outputs]
        kind, findings, mask = read(real, sample)
        photo = sample.photo if kind in ("detections", "segments") else None
        return Prediction(files, dict(zip(names, real if dequantize else stored)), kind, findings, mask, _photo=photo)

    return map(predict, groups)


def _require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InvalidArgumentError(f"model must be the result of armnnpy.load, not {type(model).__name__}.")
