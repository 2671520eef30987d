"""Loads and stores in buffers and images, as OpenCL C. Vectors must be aligned to their size."""

from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.layout import TEXEL, Layout
from armnnpy.compiler.ir.expr import Type

VALUE_TYPES = {Type.FLOAT: "float", Type.INT: "int", Type.LONG: "long", Type.BOOL: "int"}
"""A BOOL is 0 or 1."""

_STORED_TYPES = {"f4": "float", "f2": "ushort", "u1": "uchar", "b1": "uchar", "i1": "char", "i2": "short"}
_STORED_TYPES |= {"i4": "int", "i8": "long"}
_IMAGE_TYPES = {"f": ("f", "float"), "i": ("i", "int"), "u": ("ui", "uint"), "b": ("ui", "uint")}


def vector(kind: str, lanes: int) -> str:
    return kind if lanes == 1 else f"{kind}{lanes}"


def component(value: str, lane: int, lanes: int) -> str:
    return value if lanes == 1 else f"{value}.s{lane:x}"


def gathered(kind: str, values: list[str]) -> str:
    return values[0] if len(values) == 1 else f"({kind}{len(values)})({', '.join(values)})"


def stored_type(dtype: np.dtype[Any]) -> str:
    return _STORED_TYPES[f"{dtype.kind}{dtype.itemsize}"]


class Operand(NamedTuple):
    """A kernel's argument, or a part of its local memory. Elements widen when loaded, as in the lowering."""

    name: str
    layout: Layout
    space: str = "global"

    @staticmethod
    def local(layout: Layout, address: str) -> "Operand":
        return Operand(f"((local {stored_type(layout.dtype)} *)({address}))", layout, "local")

    @property
    def value_type(self) -> str:
        return VALUE_TYPES[Type.holding(self.layout.dtype)]

    @property
    def pointer_type(self) -> str:
        return f"global {stored_type(self.layout.dtype)} *"

    def declaration(self, written: bool, qualifier: str) -> str:
        if self.layout.image:
            return f"{'write' if written else 'read'}_only image2d_t {self.name}"
        return f"{'' if written else 'const '}{self.pointer_type}{qualifier} {self.name}"

    def load(self, position: str, lanes: int = 1) -> str:
        dtype, wide = self.layout.dtype, vector(self.value_type, lanes)
        if self.layout.image:
            loaded = self._from_image(position, lanes)
        elif dtype == "float16":
            return f"widen{lanes}({self._cells(position, lanes, 'const ')})"
        else:
            loaded = self._cells(position, lanes, "const ")
        if dtype.kind == "b":  # numpy takes any byte but 0 as true
            return f"min(convert_{wide}({loaded}), ({wide})1)"  # Oclgrind misreads a scalar beside a vector
        return loaded if stored_type(dtype) == self.value_type else f"convert_{wide}({loaded})"

    def load_words(self, position: str, count: int) -> str:
        """This many 32-bit words of stored elements. An image must hold bytes."""
        if self.layout.image:
            texels = [self._texel(f"{position} + {TEXEL * word}") for word in range(count)]
            return gathered("uint", [f"as_uint(convert_{stored_type(self.layout.dtype)}4({each}))" for each in texels])
        return f"(*({self.space} const {vector('uint', count)} *)({self.name} + ({position})))"

    def store(self, position: str, values: list[str]) -> str:
        lanes, dtype = len(values), self.layout.dtype
        if self.layout.image:
            assert lanes % TEXEL == 0, "only tensors that are written in whole texels become images"
            suffix, kind = _IMAGE_TYPES[dtype.kind]
            texels = {at: gathered(self.value_type, values[at : at + TEXEL]) for at in range(0, lanes, TEXEL)}
            # An image may round to float16 towards zero, so it is given values that need no rounding.
            convert = "widen4(narrow4({}))" if dtype == "float16" else f"convert_{kind}4({{}})"
            return " ".join(
                f"write_image{suffix}({self.name}, {self._place(f'{position} + {at}')}, {convert.format(texel)});"
                for at, texel in texels.items()
            )
        narrow = f"narrow{lanes}" if dtype == "float16" else f"convert_{vector(stored_type(dtype), lanes)}"
        return f"{self._cells(position, lanes)} = {narrow}({gathered(self.value_type, values)});"

    def _cells(self, position: str, lanes: int, qualifier: str = "") -> str:
        if lanes == 1:
            return f"{self.name}[{position}]"
        return f"*({self.space} {qualifier}{stored_type(self.layout.dtype)}{lanes} *)({self.name} + ({position}))"

    def _from_image(self, position: str, lanes: int) -> str:
        kind = _IMAGE_TYPES[self.layout.dtype.kind][1]
        if lanes < TEXEL:
            picks = [f"pick_{kind}({self._texel(position)}, ({position}) + {lane})" for lane in range(lanes)]
            return gathered(kind, picks)
        return f"({kind}{lanes})({', '.join(self._texel(f'{position} + {at}') for at in range(0, lanes, TEXEL))})"

    def _texel(self, position: str) -> str:
        return f"read_image{_IMAGE_TYPES[self.layout.dtype.kind][0]}({self.name}, NEAREST, {self._place(position)})"

    def _place(self, position: str) -> str:
        assert self.layout.image
        return f"texel_at({position}, {self.layout.image[0]})"
