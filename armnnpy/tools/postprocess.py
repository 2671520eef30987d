"""What a model's outputs say: classes, detected objects or a segmentation."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armnnpy.descriptor import Descriptor
from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    DetectionPostProcessDescriptor,
    LogSoftmaxDescriptor,
    SoftmaxDescriptor,
)
from armnnpy.network import Network
from armnnpy.parsers.labels import fit_labels, is_background
from armnnpy.tensor import Array
from armnnpy.tools.files.images import Photo

_LEAST_MASK_SIDE = 16
_TOP = 5
_PASSING_LAYERS = {"Cast", "Dequantize", "ExpandDims", "Quantize", "Reshape", "Squeeze"}


@dataclass(frozen=True)
class Finding:
    """A class and its score. In a segmentation, the score is the class's share of the pixels."""

    index: int
    label: str
    score: float
    box: tuple[float, ...] | None = None
    """A detected object's left, top, right and bottom: in the picture's pixels, or from 0 to 1 without a picture."""
    row: int = 0
    """The place in a batch."""


class Reading(NamedTuple):
    kind: str
    findings: list[Finding]
    mask: Array | None = None


class Postprocessor:
    """Reads the outputs of one network. Labels that the user gave must fit them, and packed ones may."""

    def __init__(
        self, network: Network, given: Sequence[str], packed: Sequence[str], top: int | None, threshold: float
    ) -> None:
        self._given, self._labels, self._threshold = given, given or packed, threshold
        self._top = top or _TOP
        sources = _sources(network)
        self._ranks_without_labels = top is not None or any(map(_gives_probabilities, sources))
        detectors = [each for each in sources if isinstance(each, DetectionPostProcessDescriptor)]
        self._detected_classes = detectors[0].classes if detectors else None

    def read(self, outputs: Sequence[Array], photo: Photo | None) -> Reading:
        """What these real values say."""
        if reading := self._read(outputs, photo, self._labels):
            return reading
        if self._given:
            shapes = ", ".join(str(output.shape) for output in outputs)
            raise InvalidArgumentError(
                f"There are {len(self._given)} labels, which fit none of the outputs: {shapes}. "
                "Give one label for each class."
            )
        return self._read(outputs, photo, ()) or Reading("", [])

    def _read(self, outputs: Sequence[Array], photo: Photo | None, labels: Sequence[str]) -> Reading | None:
        """None if there are labels, and they fit no output."""
        objects = labels[1:] if labels and is_background(labels[0]) else labels  # a detector's classes leave it out
        if reading := _detections(outputs, photo, objects, self._threshold):
            self._check_label_count(objects, reading.findings)
            return reading
        if photo is not None and len(outputs) == 1 and (reading := _segments(outputs[0], photo, labels)):
            return reading
        tables = [output for output in outputs if output.size and output.ndim and output.dtype.kind in "iuf"]
        if labels:
            # An output of just the right size wins over one that needs a background class.
            for output in sorted(tables, key=lambda output: _rows(output).shape[1] != len(labels)):
                if names := fit_labels(labels, _rows(output).shape[1]):
                    return Reading("classes", _classes(_rows(output), names, self._top))
            return None
        # Nothing tells logits from an embedding, so only probabilities are ranked unasked.
        is_one_row = len(outputs) == len(tables) == 1 and len(_rows(tables[0])) == 1 and tables[0].size > 1
        if is_one_row and (self._ranks_without_labels or _is_distribution(tables[0])):
            return Reading("classes", _classes(_rows(tables[0]), (), self._top))
        return Reading("", [])

    def _check_label_count(self, labels: Sequence[str], findings: Sequence[Finding]) -> None:
        if not labels:
            return
        if self._detected_classes not in (None, len(labels)):
            classes = f"the detector has {self._detected_classes} classes"
        elif any(finding.index >= len(labels) for finding in findings):
            classes = "the detector finds classes beyond those"
        else:
            return
        message = f"There are {len(labels)} labels for objects, but {classes}, so the names may be wrong."
        warnings.warn(f"{message} Give a label for each class number, unused ones too.", ArmnnWarning, stacklevel=2)


def _sources(network: Network) -> list[Descriptor]:
    """The descriptor of the layer that computes each output, past those that only change its shape or storage."""
    producers = {tensor: layer for layer in network.layers for tensor in layer.outputs}
    found = []
    for tensor in network.outputs:
        while tensor in producers and producers[tensor].type in _PASSING_LAYERS:
            tensor = producers[tensor].operands[0]
        if tensor in producers:
            found.append(producers[tensor].descriptor)
    return found


def _gives_probabilities(descriptor: Descriptor) -> bool:
    is_sigmoid = isinstance(descriptor, ActivationDescriptor) and descriptor.function is ActivationFunction.SIGMOID
    return is_sigmoid or isinstance(descriptor, SoftmaxDescriptor | LogSoftmaxDescriptor)


def _is_distribution(values: Array) -> bool:
    return values.dtype.kind == "f" and values.min() >= 0 and abs(values.sum(dtype=np.float64) - 1) < 1e-3


def _rows(output: Array) -> Array:
    """The output as rows of class scores. Classes run along the last axis that is longer than 1."""
    return output.reshape(-1, next((size for size in reversed(output.shape[1:]) if size > 1), output.shape[-1]))


def _classes(rows: Array, labels: Sequence[str], top: int) -> list[Finding]:
    return [
        Finding(index, _label(labels, index), float(scores[index]), row=row)
        for row, scores in enumerate(rows.astype(np.float64))
        for index in np.argsort(-scores, kind="stable")[:top].tolist()
    ]


def _detections(
    outputs: Sequence[Array], photo: Photo | None, labels: Sequence[str], threshold: float
) -> Reading | None:
    """The four outputs of DetectionPostProcess, which exporters list in either of two orders."""
    ranks = [output.ndim for output in outputs]
    if sorted(ranks) != [1, 2, 2, 3]:
        return None
    boxes, count = outputs[ranks.index(3)], outputs[ranks.index(1)]
    classes, scores = (output for output in outputs if output.ndim == 2)
    if ranks[0] != 3:  # TensorFlow 2's exporter lists the scores first, and the older one the boxes
        classes, scores = scores, classes
    if count.size != 1 or not boxes.shape == (1, classes.size, 4) == (*scores.shape, 4):
        return None
    found = np.arange(classes.size) < count[0]
    if np.any(classes[0, found] % 1):
        classes, scores = scores, classes
    if np.any(classes[0, found] % 1):
        return None
    left, top, right, bottom = photo.seen if photo else (0, 0, 1, 1)
    corners = boxes[0][:, [1, 0, 3, 2]] * np.tile([right - left, bottom - top], 2) + np.tile([left, top], 2)
    corners = corners.clip(0, np.tile(photo.picture.size if photo else (1, 1), 2))
    findings = []
    for place in np.flatnonzero(found & (scores[0] >= threshold)):
        index, box = int(classes[0, place]), tuple(corners[place].tolist())
        findings.append(Finding(index, _label(labels, index), float(scores[0, place]), box))
    return Reading("detections", findings)


def _segments(output: Array, photo: Photo, labels: Sequence[str]) -> Reading | None:
    """An output with the picture's proportions: a score for each class, one for the foreground, or class numbers."""
    layout = photo.layout
    if output.ndim not in (3, 4) or len(output) != 1 or not output.size:
        return None
    scores = output[0].transpose(1, 2, 0) if output.ndim == 4 and layout.channels_first else np.atleast_3d(output[0])
    height, width, channels = scores.shape
    is_proportional = abs(height * layout.width / (width * layout.height) - 1) < 0.1
    if not is_proportional or min(height, width) < min(_LEAST_MASK_SIDE, layout.height, layout.width):
        return None
    if channels > 1:
        mask = scores.argmax(axis=2)
    elif scores.dtype.kind in "iu":
        mask = scores[..., 0].astype(np.int64)
    else:
        is_probability = scores.min() >= 0 and scores.max() <= 1
        mask, channels = (scores[..., 0] > (0.5 if is_probability else 0)).astype(np.int64), 2
    names = fit_labels(labels, channels) if labels and channels > 1 else labels
    if names is None:
        return None
    indices, counts = np.unique(mask, return_counts=True)
    shares = sorted(zip(indices.tolist(), (counts / mask.size).tolist()), key=lambda pair: -pair[1])
    return Reading("segments", [Finding(index, _label(names, index), share) for index, share in shares], mask)


def _label(labels: Sequence[str], index: int) -> str:
    return labels[index] if 0 <= index < len(labels) else ""
