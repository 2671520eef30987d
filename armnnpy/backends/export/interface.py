"""Generates an export's C functions, and puts them in one object file with the model's code and data."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from armnnpy.backends.export.image import (
    ALIGNMENT,
    CODE,
    DATA,
    MEMORY,
    SECTIONS,
    WORDS,
    Emitter,
    ExportedFunction,
    Exporter,
    Image,
    Place,
    Status,
    Workers,
)
from armnnpy.compiler.llvm import I8, I32, PTR, Pointer
from armnnpy.compiler.llvm.compiler import compile_object
from armnnpy.compiler.llvm.linker import SectionContent, write_with_sections
from armnnpy.tensor import Array, Variable

_COPIED_AT_ONCE = 16


class Buffer(NamedTuple):
    """Where an input or an output is copied to or from."""

    place: Place
    size: int


class ExportedRun(NamedTuple):
    """One function that runs the model or a signature."""

    suffix: str
    inputs: list[list[Buffer]]
    """An input is copied to each place that needs it."""
    outputs: list[Buffer]
    run: Emitter | None


def write_object(
    file: BinaryIO, exporter: Exporter, runs: Sequence[ExportedRun], initial: Mapping[Variable, Array]
) -> None:
    """Nothing more may be added to the image afterwards."""
    image, workers = exporter.image, exporter.workers
    mark = image.add_words([image.next_words()])  # its own address, which shows that the memory was initialized there
    starts = [(Buffer(place, initial[each].nbytes), initial[each]) for each, place in image.state.items()]
    functions = [_init(image, starts), _reset(image, mark, starts), *(_run(image, mark, each) for each in runs)]
    if workers is not None:
        functions += _worker_functions(image, mark, workers)
    sections = {
        SECTIONS[CODE]: SectionContent([(0, image.code)], len(image.code), image.code_alignment, is_code=True),
        SECTIONS[DATA]: SectionContent(image.data, image.data_bytes, ALIGNMENT, is_code=False),
    }
    write_with_sections(file, compile_object(functions, exporter.machine), sections)


def _init(image: Image, starts: Sequence[tuple[Buffer, Array]]) -> ExportedFunction:
    code = ExportedFunction(image, "init")
    _check_memory(code)
    _clear(code, Buffer(Place(MEMORY), image.buffer_bytes))
    # Each word is a number, plus the start of one region. The first region is none.
    regions = {"": 0}
    places = [word if isinstance(word, Place) else Place("", word) for word in image.words]
    kinds = np.array([regions.setdefault(place.region, len(regions)) for place in places], np.uint8)
    numbers = np.array([place.offset for place in places], f"<i{image.word_bytes}")
    origins = code.stack(image.word, len(regions))
    for region, number in regions.items():
        origins[number] = code.number(code.at(Place(region)).address) if region else 0
    words, stored_kinds = code.at(Place(WORDS), image.word), code.at(image.add_data(kinds))
    stored_numbers = code.at(image.add_data(numbers), image.word)
    with code.loop(0, len(places)) as index:
        words[index] = stored_numbers[index] + origins[stored_kinds[index]]
    _start_state(code, starts)
    return code


def _reset(image: Image, mark: Place, starts: Sequence[tuple[Buffer, Array]]) -> ExportedFunction:
    code = ExportedFunction(image, "reset")
    _check_initialized(code, mark)
    _start_state(code, starts)
    return code


def _run(image: Image, mark: Place, run: ExportedRun) -> ExportedFunction:
    code = ExportedFunction(image, run.suffix, [PTR, PTR])
    _check_initialized(code, mark)
    inputs = _arrays(code, 1, [sum(buffer.size for buffer in own) for own in run.inputs])
    outputs = _arrays(code, 2, [buffer.size for buffer in run.outputs])
    for own, array in zip(run.inputs, inputs):
        for buffer in own:
            _copy(code, code.at(buffer.place), array, buffer.size)
    if run.run is not None:
        run.run(code)
    for buffer, array in zip(run.outputs, outputs):
        _copy(code, array, code.at(buffer.place), buffer.size)
    return code


def _worker_functions(image: Image, mark: Place, workers: Workers) -> list[ExportedFunction]:
    work, stop = ExportedFunction(image, "work", [I32]), ExportedFunction(image, "stop")
    for code in (work, stop):
        _check_initialized(code, mark)
    thread = work.as_index(work.parameters[1])
    work.fail_if((thread < 1) | (thread >= workers.threads), Status.BAD_ARGUMENT)
    workers.work(work, thread)
    workers.stop(stop)
    return [work, stop]


def _arrays(code: ExportedFunction, parameter: int, sizes: Sequence[int]) -> list[Pointer]:
    """The caller's pointers in one of its lists, none of which may be null."""
    listed = code.parameters[parameter]
    if sizes:
        code.fail_if(code.number(listed).equals(0), Status.BAD_ARGUMENT)
    addresses = [listed.pointing_to(code.index)[position] for position in range(len(sizes))]
    for address in (address for address, size in zip(addresses, sizes) if size):
        code.fail_if(address.equals(0), Status.BAD_ARGUMENT)
    return [address.pointing_to(I8) for address in addresses]


def _check_memory(code: ExportedFunction) -> None:
    address = code.number(code.parameters[0])
    code.fail_if(address.equals(0) | ((address & (ALIGNMENT - 1)) > 0), Status.BAD_ARGUMENT)


def _check_initialized(code: ExportedFunction, mark: Place) -> None:
    _check_memory(code)
    word = code.at(mark, code.index)
    code.fail_if(~word.load().equals(code.number(word.address)), Status.NOT_INITIALIZED)


def _start_state(code: ExportedFunction, starts: Sequence[tuple[Buffer, Array]]) -> None:
    for buffer, value in starts:
        if np.frombuffer(value.tobytes(), np.uint8).any():
            _copy(code, code.at(buffer.place), code.at(code.image.add_data(value)), buffer.size)
        else:
            _clear(code, buffer)


def _clear(code: ExportedFunction, buffer: Buffer) -> None:
    """It may clear a little of the slack too."""
    target = code.at(buffer.place)
    with code.loop(0, buffer.size, _COPIED_AT_ONCE) as start:
        (target + start).store(code.constant(I8.vector(_COPIED_AT_ONCE), 0))


def _copy(code: ExportedFunction, target: Pointer, source: Pointer, size: int) -> None:
    """Its own loop, so that an export needs no C library."""
    whole = size - size % _COPIED_AT_ONCE
    with code.loop(0, whole, _COPIED_AT_ONCE) as start:
        (target + start).store((source + start).load(_COPIED_AT_ONCE))
    with code.loop(whole, size) as index:
        target[index] = source[index]
