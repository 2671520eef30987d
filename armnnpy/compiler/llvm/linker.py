"""Turns an ELF object into one image that runs at any suitably aligned address, or fills in its large sections."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from armnnpy.utils.integers import align

IMAGE_END = "image_end"
"""The one undefined symbol that code may use. It is where any data that is appended to the image will start."""

_SYMBOL_TABLE, _RELOCATIONS, _ALLOCATED, _EXECUTABLE = 2, 4, 2, 4
_X86_64, _HEXAGON, _AARCH64 = 62, 164, 183

_X86_RELATIVE = (2, 4)
_ARM_PAGE, _ARM_BRANCHES = 275, (282, 283)
_ARM_LOW_BITS_SCALE = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}
_ARM_ERRATUM_OFFSET = 0xFF8
"""Cortex-A53 erratum 843419: after an ADRP in a page's last two words, a load or store may use a wrong address."""
_HEXAGON_HIGH_BITS, _HEXAGON_LOW_BITS, _HEXAGON_ADD_TO_PC = 16, 65, 0x6A49


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class SectionContent(NamedTuple):
    pieces: Sequence[tuple[int, Any]]
    """Offsets in rising order, each with a buffer of bytes. The gaps hold zeros."""
    size: int
    alignment: int
    is_code: bool


class _Elf64:
    header = struct.Struct("<18xH20xQ12xH")  # the machine, where the sections are listed, and how many there are
    section = struct.Struct("<IIQQQQIIQQ")

    @staticmethod
    def symbols(table: bytes) -> list[tuple[int, int, int]]:
        """Each one's name, section and offset."""
        return list(struct.iter_unpack("<I2xHQ8x", table))

    @staticmethod
    def relocations(table: bytes) -> Iterator[tuple[int, int, int, int]]:
        """Each one's offset, kind, symbol and addend."""
        return struct.iter_unpack("<QIIq", table)


class _Elf32(_Elf64):
    header = struct.Struct("<18xH12xI12xH")
    section = struct.Struct("<10I")

    @staticmethod
    def symbols(table: bytes) -> list[tuple[int, int, int]]:
        return [(name, home, value) for name, value, home in struct.iter_unpack("<II6xH", table)]

    @staticmethod
    def relocations(table: bytes) -> Iterator[tuple[int, int, int, int]]:
        return ((offset, info & 0xFF, info >> 8, addend) for offset, info, addend in struct.iter_unpack("<IIi", table))


def link(elf: bytes) -> bytes:
    """The image of an x86-64, AArch64 or Hexagon object. Its first function is at offset 0.

    AArch64 code finds its constants by page, so that image must start on a 4 kB boundary. x86 needs 64 bytes, and
    Hexagon 128.
    """
    layout = _Elf32 if elf.startswith(b"\x7fELF\1") else _Elf64
    machine, table, count = layout.header.unpack_from(elf)
    sections = [_Section(*each) for each in layout.section.iter_unpack(elf[table:][: count * layout.section.size])]
    patch = {_X86_64: _patch_x86, _AARCH64: _patch_aarch64, _HEXAGON: _patch_hexagon}[machine]

    def content(section: _Section) -> bytes:
        return elf[section.offset : section.offset + section.size]

    image, starts = bytearray(), {}
    for number, section in enumerate(sections):  # .text comes first
        if section.flags & _ALLOCATED:
            starts[number] = align(len(image), max(section.alignment, 1))
            image += bytes(starts[number] - len(image)) + content(section)
    image += bytes(-len(image) % 8)
    symbol_table = next(section for section in sections if section.kind == _SYMBOL_TABLE)
    symbols = layout.symbols(content(symbol_table))
    for section in sections:
        if section.kind == _RELOCATIONS and section.info in starts:
            for offset, kind, symbol, addend in layout.relocations(content(section)):
                name, home, value = symbols[symbol]
                if home not in starts:
                    missing = content(sections[symbol_table.link])[name:].split(b"\0")[0].decode()
                    if missing != IMAGE_END:
                        raise NotImplementedError(f"generated code calls {missing}, but there is no library to link")
                patch(image, kind, starts[section.info] + offset, starts.get(home, len(image)) + value + addend)
    return bytes(image)


def write_with_sections(file: BinaryIO, elf: bytes, contents: Mapping[str, SectionContent]) -> None:
    """Writes the object with new contents for the named sections, which are too large to pass through LLVM."""
    layout = _Elf32 if elf.startswith(b"\x7fELF\1") else _Elf64
    _, table, count = layout.header.unpack_from(elf)
    sections = [_Section(*each) for each in layout.section.iter_unpack(elf[table:][: count * layout.section.size])]
    (names,) = struct.unpack_from("<H", elf, layout.header.size)
    start, end = bytearray(elf), len(elf)
    pieces: list[tuple[int, Any]] = [(0, start)]
    for number, section in enumerate(sections):
        name = elf[sections[names].offset + section.name :].partition(b"\0")[0].decode()
        if (content := contents.get(name)) is not None:
            offset, flags = align(end, content.alignment), _ALLOCATED | (_EXECUTABLE if content.is_code else 0)
            filled = section._replace(flags=flags, offset=offset, size=content.size, alignment=content.alignment)
            layout.section.pack_into(start, table + number * layout.section.size, *filled)
            pieces += [(offset + within, piece) for within, piece in content.pieces]
            end = offset + content.size
    written = 0
    for offset, piece in [*pieces, (end, b"")]:
        file.writelines([bytes(offset - written), piece])
        written = offset + len(piece)


def _patch_x86(image: bytearray, kind: int, place: int, target: int) -> None:
    if kind not in _X86_RELATIVE:
        raise NotImplementedError(f"x86-64 relocation {kind}")
    struct.pack_into("<i", image, place, target - place)


def _patch_aarch64(image: bytearray, kind: int, place: int, target: int) -> None:
    if kind == _ARM_PAGE:
        distance = (target >> 12) - (place >> 12)
        if place & 0xFFF >= _ARM_ERRATUM_OFFSET:
            image[place + 3] &= 0x7F  # ADRP becomes ADR, which reaches the same page by a count of bytes
            distance = (target & ~0xFFF) - place
        if abs(distance) >= 1 << 20:
            raise NotImplementedError("an AArch64 constant is too far from its code")
        bits = (distance & 3) << 29 | (distance >> 2 & 0x7FFFF) << 5
    elif kind in _ARM_LOW_BITS_SCALE:
        bits = (target & 0xFFF) >> _ARM_LOW_BITS_SCALE[kind] << 10
    elif kind in _ARM_BRANCHES:
        bits = (target - place) >> 2 & 0x3FFFFFF
    else:
        raise NotImplementedError(f"AArch64 relocation {kind}")
    struct.pack_into("<I", image, place, struct.unpack_from("<I", image, place)[0] | bits)


def _patch_hexagon(image: bytearray, kind: int, place: int, target: int) -> None:
    """A constant's distance is split between an extender word and the `add(pc, #n)` that follows it."""
    (word,), distance = struct.unpack_from("<I", image, place), (target - place) & 0xFFFF_FFFF
    if kind == _HEXAGON_HIGH_BITS:
        bits = distance >> 20 << 16 | distance >> 6 & 0x3FFF
    elif kind == _HEXAGON_LOW_BITS and word >> 16 == _HEXAGON_ADD_TO_PC:
        bits = (distance & 0x3F) << 7
    else:
        raise NotImplementedError(f"Hexagon relocation {kind}")
    struct.pack_into("<I", image, place, word | bits)
