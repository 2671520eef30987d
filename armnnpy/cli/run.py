"""`armnnpy run`."""

import itertools
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from rich.progress import track
from typer import Argument, Exit, Option

from armnnpy import tools
from armnnpy.api import load
from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import complain, console, print_result, say
from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.tensor import Array, TensorInfo
from armnnpy.tools.files.images import Resize
from armnnpy.tools.files.results import unique, write_npz
from armnnpy.tools.samples import group_files
from armnnpy.utils.files import replacing, write_text

_SHOWN_VALUES = 16


def run(
    model: shared.ModelPath,
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="INPUT", help="Pictures, recordings, tensor files or folders.", show_default=False),
    ] = None,
    compute: shared.Backends = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Class names, one on each line. Default: those in the model.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE.npz", help="Save the outputs.")] = None,
    pictures: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save drawn detections and segmentation masks there.")
    ] = None,
    profile: Annotated[
        Path | None, Option(metavar="FILE.json", help="Save a profile, which `armnnpy report` shows.")
    ] = None,
    iterations: Annotated[
        int, Option("--iterations", "-I", metavar="N", help="Run each input this often, for a steadier profile.")
    ] = 1,
    top: Annotated[int, Option(metavar="N", help="How many classes to list.")] = 5,
    threshold: Annotated[float, Option(metavar="SCORE", help="The lowest score of a listed detection.")] = 0.5,
    quantize: Annotated[
        bool, Option("--quantize", "--quantize-input", "-q", help="Tensor files hold real values: quantize them.")
    ] = False,
    dequantize: Annotated[
        bool, Option("--dequantize", "--dequantize-output", "-l", help="Print and save outputs as real values.")
    ] = False,
    resize: Annotated[Resize, Option(help="How a picture gets the input's proportions.")] = Resize.STRETCH,
    mean: Annotated[str | None, Option(metavar="M[,M,M]", help="Pixels (0 to 255) enter as (pixel - M) / S.")] = None,
    std: Annotated[str | None, Option(metavar="S[,S,S]", help="See --mean. Default: as the model says.")] = None,
    sample_rate: Annotated[int | None, Option(metavar="HZ", help="Resample recordings to this rate.")] = None,
    input_shape: shared.Shapes = None,
    threads: shared.Threads = None,
    fast_math: shared.FastMath = False,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
) -> None:
    """Run a model on files, and print its classes, detections or outputs.

    Tensor files are .npy, .npz, text or raw bytes. A model with several inputs takes a file for each in turn, or .npz
    files that hold them all by name. With no input, the values are random. A bad file is reported and the rest still
    run; the exit status is then 1.
    """
    options = tools.InputOptions(
        quantize=quantize,
        resize=resize,
        mean=shared.numbers(mean, "--mean"),
        std=shared.numbers(std, "--std"),
        sample_rate=sample_rate,
    )
    settings = shared.load_options(fast_math, input_shape, option)
    shared.check_targets([output, profile], [model, labels, *(inputs or ())])
    if pictures and pictures.exists() and not pictures.is_dir():
        raise InvalidArgumentError(f"Cannot save pictures in {pictures}: it is a file. Name a folder.")
    with load(model, shared.backend_list(compute), threads=threads, profile=bool(profile), **settings) as loaded:
        groups = group_files(inputs or (), len(loaded.inputs))
        files = [file for group in groups for file in group]
        if loaded.inputs and not files:
            warnings.warn("No input was given, so the values are random.", ArmnnWarning, stacklevel=1)
        predictions: Iterable[tools.Prediction] = tools.run(
            loaded,
            files,
            labels=labels,
            options=options,
            dequantize=dequantize,
            top=top,
            threshold=threshold,
            iterations=iterations,
        )
        if len(groups) > 1 and sys.stderr.isatty():
            predictions = track(predictions, "Running", len(groups), console=console(stderr=True), transient=True)
        printer = _Printer(groups, as_json, pictures)
        arrays = printer.arrays(predictions)
        if output is None:
            for _ in arrays:
                pass
        elif (first := next(arrays, None)) is not None:  # if every run fails, an older file stays
            write_npz(output, itertools.chain([first], arrays))
        if profile and printer.succeeded:
            tools.measure_peaks(loaded)
            write_text(profile, loaded.profiler.as_json())
    if as_json and (printer.succeeded or len(groups) > 1):
        print_result({"runs": printer.records})
    if printer.failed:
        raise Exit(1)


class _Printer:
    """Shows each run as it ends, so that a large folder is never held in memory."""

    def __init__(self, groups: list[tuple[Path, ...]], as_json: bool, pictures: Path | None) -> None:
        self.several, self.as_json, self.pictures = len(groups) > 1, as_json, pictures
        self._root = os.path.commonpath([os.path.abspath(group[0].parent) for group in groups] or [os.curdir])
        self.records: list[dict[str, Any]] = []
        self.succeeded = self.failed = 0
        self._picture_names: set[str] = set()

    def arrays(self, predictions: Iterable[tools.Prediction]) -> Iterator[tuple[str, Array]]:
        """Every output, by the name that it is saved under."""
        for prediction in predictions:
            self._show(prediction)
            prefix = f"{self._name(prediction)}/" if self.several else ""
            yield from ((prefix + name, array) for name, array in prediction.outputs.items())

    def _name(self, prediction: tools.Prediction) -> Path:
        """Its file's path below the folder that holds them all, so that cat/1.jpg and dog/1.jpg stay apart."""
        return Path(os.path.relpath(prediction.files[0], self._root))

    def _show(self, prediction: tools.Prediction) -> None:
        if self.as_json:
            self.records.append(prediction.as_dict())
        if prediction.error:
            self.failed += 1
            complain("error", prediction.error)
            return
        self.succeeded += 1
        if not self.as_json:
            if self.several:
                say(", ".join(map(str, prediction.files)), "bold")
            for line in _lines(prediction):
                say(f"  {line}" if self.several else line)
        if self.pictures:
            self._save_picture(prediction, self.pictures)

    def _save_picture(self, prediction: tools.Prediction, folder: Path) -> None:
        picture = prediction.picture()
        if picture is None:
            message = "No picture is saved: that needs a picture as input, and detections or a mask as output."
            warnings.warn(message, ArmnnWarning, stacklevel=1)
            return
        name = unique("_".join(self._name(prediction).with_suffix("").parts), self._picture_names)
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / f"{name}.{'detections' if prediction.mask is None else 'mask'}.png") as file:
            picture.save(file, "PNG")


def _lines(prediction: tools.Prediction) -> Iterator[str]:
    batched = any(finding.row for finding in prediction.findings)
    for finding in prediction.findings:
        score = f"{finding.score:6.1%}" if prediction.kind == "segments" else f"{finding.score:7.4f}"
        name = f"{finding.label} (class {finding.index})" if finding.label else f"class {finding.index}"
        box = f" at {', '.join(f'{round(edge, 3):.4g}' for edge in finding.box)}" if finding.box else ""
        row = f"[{finding.row}] " if batched else ""
        yield f"{row}{score}  {name}{box}"
    if prediction.kind == "detections" and not prediction.findings:
        yield "Nothing was detected."
    if prediction.kind in ("", "classes") and not any(finding.label for finding in prediction.findings):
        for name, array in prediction.outputs.items():
            values = np.array2string(array.ravel(), 10_000, precision=6, threshold=_SHOWN_VALUES, edgeitems=4)
            yield f"{name} {TensorInfo(array.shape, array.dtype)} {values}"
