"""What an object file holds of a model: code, read-only data, and a description of the caller's memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from armnnpy.backends.contract import Part
from armnnpy.compiler.llvm import I8, I32, PTR, Function, IrType, Pointer, Value
from armnnpy.compiler.llvm.compiler import Machine
from armnnpy.network import Tensor
from armnnpy.tensor import Array, Variable
from armnnpy.utils.integers import align

ALIGNMENT = 128
"""Of the caller's memory and of all that is in it or in the data: one HVX vector, or two cache lines."""
_SLACK = 2 * ALIGNMENT
"""Bytes after each buffer and constant, which a last vector may reach into."""

CODE, DATA, MEMORY, WORDS = "code", "data", "memory", "words"
SECTIONS = {CODE: ".text.armnnpy", DATA: ".rodata.armnnpy"}


class Status(IntEnum):
    """What an exported function returns."""

    OK = 0
    BAD_ARGUMENT = 1
    NOT_INITIALIZED = 2
    INDEX_OUT_OF_RANGE = 3
    TOO_MANY_ROUNDS = 4


class Place(NamedTuple):
    """An address that is known only in the running program."""

    region: str
    """CODE, DATA, MEMORY, WORDS (which are at the end of the caller's memory), or a function of the C library."""
    offset: int = 0

    def after(self, distance: int) -> "Place":
        return Place(self.region, self.offset + distance)


class Image:
    def __init__(self, name: str, word: IrType) -> None:
        """`name` starts every symbol, and `word` is as wide as a pointer."""
        self.name, self.word, self.word_bytes = name, word, word.bits // 8
        self.code, self.code_alignment = bytearray(), ALIGNMENT
        self.data: list[tuple[int, Array]] = []
        """Each piece's offset and bytes."""
        self.data_bytes = self.buffer_bytes = 0
        self.words: list[Place | int] = []
        self.state: dict[Variable, Place] = {}
        self._placed: dict[object, tuple[Place, int]] = {}

    @property
    def memory_bytes(self) -> int:
        return align(self.buffer_bytes + len(self.words) * self.word_bytes, ALIGNMENT)

    def add_code(self, image: bytes, alignment: int) -> Place:
        if image not in self._placed:
            start, self.code_alignment = align(len(self.code), alignment), max(self.code_alignment, alignment)
            self.code += bytes(start - len(self.code)) + image
            self._placed[image] = Place(CODE, start), len(image)
        return self._placed[image][0]

    def add_data(self, array: Array) -> Place:
        """The same memory is added once, so signatures share their weights."""
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        address = content.__array_interface__["data"][0]
        if address not in self._placed or self._placed[address][1] < content.size:
            self._placed[address] = Place(DATA, self.data_bytes), content.size
            self.data.append((self.data_bytes, content))
            self.data_bytes += align(content.size + _SLACK, ALIGNMENT)
        return self._placed[address][0]

    def reserve(self, size: int) -> Place:
        """A buffer in the caller's memory."""
        place = Place(MEMORY, self.buffer_bytes)
        self.buffer_bytes += align(size + _SLACK, ALIGNMENT)
        return place

    def place_of(self, variable: Variable) -> Place:
        if variable not in self.state:
            self.state[variable] = self.reserve(variable.info.nbytes)
        return self.state[variable]

    def next_words(self) -> Place:
        """Where `add_words` will put its words."""
        return Place(WORDS, align(len(self.words) * self.word_bytes, ALIGNMENT))

    def add_words(self, words: Sequence[Place | int]) -> Place:
        """Numbers and addresses that the caller's memory is initialized with."""
        place = self.next_words()
        self.words += [0] * (place.offset // self.word_bytes - len(self.words))
        self.words += words
        return place


class ExportedFunction(Function):
    """A function of the C interface. It takes the caller's memory first, and returns a Status."""

    def __init__(self, image: Image, suffix: str, parameters: Sequence[IrType] = ()) -> None:
        super().__init__(f"{image.name}_{suffix}", [PTR, *parameters], image.word)
        self.image = image

    def definition(self) -> str:
        header = f"define i32 @{self.name}({', '.join(map(str, self.parameters))}) #0 {{"
        return "\n".join([header, *self._slots, *self._lines, f"ret i32 {int(Status.OK)}", "}"])

    def fail_if(self, condition: Value, status: Status) -> None:
        with self.when(condition):
            self.end_block(f"ret i32 {int(status)}", self._label())

    def number(self, pointer: Value) -> Value:
        return self.emit(self.index, f"ptrtoint {pointer} to {self.index}")

    def at(self, place: Place, element: IrType = I8) -> Pointer:
        if place.region in (MEMORY, WORDS):
            start = self.parameters[0].pointing_to(I8) + (self.image.buffer_bytes if place.region == WORDS else 0)
        elif place.region in (CODE, DATA):
            # A placeholder of one byte. The section gets its contents once LLVM has written the file.
            symbol = f"{self.image.name}_{place.region}"
            kind = f'internal externally_initialized constant i8 1, section "{SECTIONS[place.region]}"'
            self.declarations[symbol] = f"@{symbol} = {kind}, align {ALIGNMENT}"
            start = Value(self, PTR, f"@{symbol}").pointing_to(I8)
        else:
            self.declarations[place.region] = f"declare {I32} @{place.region}()"
            start = Value(self, PTR, f"@{place.region}").pointing_to(I8)
        return (start + place.offset).cast(element)


Emitter = Callable[[ExportedFunction], None]


class Workers(NamedTuple):
    """How the caller's own threads help with runs."""

    threads: int
    work: Callable[[ExportedFunction, Value], None]
    """Takes the thread's number, from 1."""
    stop: Emitter


class ExportedPart(NamedTuple):
    """A backend's part of a plan, in an image."""

    places: dict[Tensor, Place]
    """Of its imports and exports."""
    run: Emitter


class Exporter(ABC):
    """A backend's side of an export. `target` names what its code runs on."""

    workers: Workers | None = None

    def __init__(self, image: Image, machine: Machine, target: str) -> None:
        self.image, self.machine, self.target = image, machine, target

    @abstractmethod
    def add(self, part: Part) -> ExportedPart:
        """Adds a part that is a whole plan."""
