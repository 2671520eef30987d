"""Shows and saves the predictions of `armnnpy run` as they come, so that none is held in memory."""

import json
import os
import textwrap
import warnings
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

import numpy as np

from armnnpy.cli.terminal import JSON_VERSION, complain, say
from armnnpy.errors import ArmnnWarning
from armnnpy.tensor import Array, TensorInfo
from armnnpy.tools import Prediction, VideoWriter
from armnnpy.tools.files.results import unique
from armnnpy.utils.files import replacing

_SHOWN_VALUES = 16


class Style(Enum):
    TEXT = auto()
    JSON = auto()
    JSON_LINES = auto()


class Printer:
    """Prints predictions, and counts them. `finish` ends the output."""

    def __init__(self, style: Style, several_files: bool) -> None:
        self._style, self._several_files = style, several_files
        self.succeeded = self.failed = 0
        self._in_document = False

    def show(self, prediction: Prediction) -> None:
        if prediction.error:
            self.failed += 1
            complain("error", prediction.error)
        else:
            self.succeeded += 1
        if self._style is Style.TEXT:
            self._show_text(prediction)
        elif self._style is Style.JSON_LINES:
            print(json.dumps({"format_version": JSON_VERSION, **prediction.as_dict()}), flush=True)
        elif self.succeeded or self._several_files:  # a lone failure is only its message
            opening = "," if self._in_document else f'{{\n "format_version": {JSON_VERSION},\n "runs": ['
            print(opening, textwrap.indent(json.dumps(prediction.as_dict(), indent=1), "  "), sep="\n", end="")
            self._in_document = True

    def finish(self) -> None:
        if self._in_document:
            print("\n ]\n}")

    def _show_text(self, prediction: Prediction) -> None:
        if prediction.error:
            return
        heading = list(map(str, prediction.files)) if self._several_files else []
        if prediction.frame is not None:
            heading.append(f"frame {prediction.frame}" if prediction.time is None else f"{prediction.time:.3f} s")
        if heading:
            say(", ".join(heading), "bold")
        for line in _lines(prediction):
            say(f"  {line}" if heading else line)


class Saver:
    """Names each prediction's outputs for a .npz file, and saves its picture or its frame of the video."""

    def __init__(
        self, groups: list[tuple[Path, ...]], pictures: Path | None, overlay: bool, video: VideoWriter | None
    ) -> None:
        self._several_files, self._pictures, self._overlay, self._video = len(groups) > 1, pictures, overlay, video
        self._root = os.path.commonpath([os.path.abspath(group[0].parent) for group in groups] or [os.curdir])
        self._picture_names: set[str] = set()

    def named_outputs(self, prediction: Prediction) -> Iterator[tuple[str, Array]]:
        prefix = f"{self._name(prediction)}/" if self._several_files else ""
        if prediction.frame is not None:
            prefix += f"{prediction.frame}/"
        return ((prefix + name, array) for name, array in prediction.outputs.items())

    def save_pictures(self, prediction: Prediction) -> None:
        if self._pictures and not prediction.error:
            self._save_picture(prediction, self._pictures)
        if self._video and not prediction.error:
            picture = None if prediction.frame is None else prediction.picture(overlay=True)
            if picture is None:
                _warn("No video is saved: that needs a video as input, or an animation with --all-frames.")
            else:
                self._video.add(picture, prediction.time)

    def _name(self, prediction: Prediction) -> Path:
        """Its file's path below the folder that holds them all, so that cat/1.jpg and dog/1.jpg stay apart."""
        return Path(os.path.relpath(prediction.files[0], self._root))

    def _save_picture(self, prediction: Prediction, folder: Path) -> None:
        picture = prediction.picture(self._overlay)
        if picture is None:
            _warn("No picture is saved: that needs a picture as input, and detections or a mask as output.")
            return
        name = "_".join(self._name(prediction).with_suffix("").parts)
        if prediction.frame is not None:
            name += f".{prediction.frame:06}"
        kind = "overlay" if self._overlay else "mask"
        if prediction.kind == "detections":
            kind = "detections"
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / f"{unique(name, self._picture_names)}.{kind}.png") as file:
            picture.save(file, "PNG")


def _warn(message: str) -> None:
    warnings.warn(message, ArmnnWarning, stacklevel=2)


def _coordinate(value: float) -> str:
    return f"{round(value, 3):.4g}" if value < 1000 else f"{value:.0f}"


def _lines(prediction: Prediction) -> Iterator[str]:
    batched = any(finding.row for finding in prediction.findings)
    for finding in prediction.findings:
        score = f"{finding.score:6.1%}" if prediction.kind == "segments" else f"{finding.score:7.4f}"
        name = f"{finding.label} (class {finding.index})" if finding.label else f"class {finding.index}"
        box = f" at {', '.join(map(_coordinate, finding.box))}" if finding.box else ""
        row = f"[{finding.row}] " if batched else ""
        yield f"{row}{score}  {name}{box}"
    if prediction.kind == "detections" and not prediction.findings:
        yield "Nothing was detected."
    if prediction.kind in ("", "classes") and not any(finding.label for finding in prediction.findings):
        for name, array in prediction.outputs.items():
            values = np.array2string(array.ravel(), 10_000, precision=6, threshold=_SHOWN_VALUES, edgeitems=4)
            yield f"{name} {TensorInfo(array.shape, array.dtype)} {values}"
