"""`armnnpy run`."""

import contextlib
import itertools
import warnings
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from armnnpy import tools
from armnnpy.api import load
from armnnpy.cli import arguments as shared
from armnnpy.cli.predictions import Printer, Saver, Style
from armnnpy.cli.terminal import progress_bar
from armnnpy.errors import ArmnnWarning, InvalidArgumentError
from armnnpy.tensor import Array
from armnnpy.tools.entry_point import EntryPoint
from armnnpy.tools.files.images import Resize
from armnnpy.tools.files.results import write_npz
from armnnpy.tools.samples import group_files
from armnnpy.utils.files import write_text


def run(
    model: shared.ModelPath,
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="INPUT", help="Pictures, videos, recordings, tensor files or folders.", show_default=False),
    ] = None,
    compute: shared.Backends = None,
    signature: Annotated[
        str | None, Option(metavar="KEY", help="The signature to run. `armnnpy inspect` lists them.")
    ] = None,
    tensor: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Give this tensor in place of the outputs. `inspect --tensors` lists them."),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Class names, one on each line. Default: those in the model.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE.npz", help="Save the outputs.")] = None,
    pictures: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save drawn detections and segmentation masks there.")
    ] = None,
    overlay: Annotated[
        bool, Option("--overlay", help="With --pictures, lay each mask over its photograph, with a legend.")
    ] = False,
    video: Annotated[Path | None, Option(metavar="FILE.mp4", help="Save an annotated copy of a video.")] = None,
    profile: Annotated[
        Path | None, Option(metavar="FILE.json", help="Save a profile, which `armnnpy report` shows.")
    ] = None,
    iterations: Annotated[
        int, Option("--iterations", "-I", metavar="N", help="Run each input this often, for a steadier profile.")
    ] = 1,
    top: Annotated[
        int | None, Option(metavar="N", help="How many classes to list. Default: 5, of labels or probabilities.")
    ] = None,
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
    hop: Annotated[
        float | None, Option(metavar="SECONDS", help="Run all of a recording, in windows that start this far apart.")
    ] = None,
    all_frames: Annotated[
        bool, Option("--all-frames", help="Run every frame of a GIF or TIFF, and every window of a recording.")
    ] = False,
    carry: Annotated[
        list[str] | None,
        Option(metavar="INPUT=OUTPUT", help="In a stream, feed this input from that output of the run before."),
    ] = None,
    input_shape: shared.Shapes = None,
    threads: shared.Threads = None,
    fast_math: shared.FastMath = False,
    option: shared.BackendOptions = None,
    as_json: shared.AsJson = False,
    json_lines: Annotated[bool, Option("--json-lines", help="Print a line of JSON as each run ends.")] = False,
) -> None:
    """Run a model on files, and print its classes, detections or outputs.

    Tensor files are .npy, .npz, text or raw bytes. A model with several inputs takes a file for each in turn, or .npz
    files that hold them all by name. With no input, the values are random. A bad file is reported and the rest still
    run; the exit status is then 1. In a video or a recording, state carries from each frame or window to the next.
    """
    options = tools.InputOptions(
        quantize=quantize,
        resize=resize,
        mean=shared.numbers(mean, "--mean"),
        std=shared.numbers(std, "--std"),
        sample_rate=sample_rate,
        all_frames=all_frames,
        hop=hop,
    )
    settings = shared.load_options(fast_math, input_shape, option)
    settings.update(threads=threads, outputs=tensor or None, carry=_carried(carry or []))
    style = Style.JSON_LINES if json_lines else Style.JSON if as_json else Style.TEXT
    shared.check_targets([output, profile, video], [model, labels, *(inputs or ())])
    _check_picture_folder(pictures, overlay, video)
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(tools.VideoWriter(video)) if video else None
        loaded = stack.enter_context(load(model, shared.backend_list(compute), profile=bool(profile), **settings))
        entry = EntryPoint(loaded, signature)
        groups = group_files(inputs or (), entry, options)
        if video and len(groups) != 1:
            raise InvalidArgumentError(f"--video copies one video, but there are {len(groups)} inputs. Give one.")
        if entry.inputs and not groups:
            warnings.warn("No input was given, so the values are random.", ArmnnWarning, stacklevel=1)
        predictions = tools.run(
            loaded,
            [file for group in groups for file in group],
            labels=labels,
            options=options,
            dequantize=dequantize,
            top=top,
            threshold=threshold,
            iterations=iterations,
            signature=signature,
        )
        printer = Printer(style, several_files=len(groups) > 1)
        stack.callback(printer.finish)
        arrays = _shown(predictions, len(groups), printer, Saver(groups, pictures, overlay, writer))
        _drain(stack.enter_context(contextlib.closing(arrays)), output)
        if profile and printer.succeeded:
            tools.measure_peaks(loaded)
            write_text(profile, loaded.profiler.as_json())
    if printer.failed:
        raise Exit(1)


def _carried(given: list[str]) -> dict[str, str] | None:
    pairs = [text.partition("=") for text in given]
    if not all(map(all, pairs)):
        raise InvalidArgumentError("--carry takes INPUT=OUTPUT, with the names that `armnnpy inspect` lists.")
    return {source: target for source, _, target in pairs} or None


def _check_picture_folder(pictures: Path | None, overlay: bool, video: Path | None) -> None:
    if pictures and pictures.exists() and not pictures.is_dir():
        raise InvalidArgumentError(f"Cannot save pictures in {pictures}: it is a file. Name a folder.")
    if overlay and not pictures and not video:
        raise InvalidArgumentError("--overlay changes the pictures that are saved. Name their folder with --pictures.")


def _shown(
    predictions: Iterable[tools.Prediction], groups: int, printer: Printer, saver: Saver
) -> Generator[tuple[str, Array], None, None]:
    """Prints each prediction and saves its pictures. Yields every output, by the name that it is saved under."""
    with progress_bar("Running") as show_progress:
        started = 0
        for prediction in predictions:
            printer.show(prediction)
            saver.save_pictures(prediction)
            yield from saver.named_outputs(prediction)
            if not prediction.frame:
                started += 1
            if groups > 1 or prediction.frame is not None:
                show_progress((started - 1 + prediction.progress) / groups)


def _drain(arrays: Iterator[tuple[str, Array]], output: Path | None) -> None:
    if output is None:
        for _ in arrays:
            pass
    elif (first := next(arrays, None)) is not None:  # if every run fails, an older file stays
        write_npz(output, itertools.chain([first], arrays))
