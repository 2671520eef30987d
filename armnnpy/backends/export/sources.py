"""An export's C header and example program."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from armnnpy.backends.export.image import ALIGNMENT, Image
from armnnpy.network import Tensor
from armnnpy.utils.version import __version__

_WORKERS = """
/* Optional: a thread of yours helps with runs until ${name}_stop. Start one for each `thread` from 1 to
 * ${NAME}_THREADS - 1. A run does the share of any that is missing. */
int ${name}_work(void *memory, int thread);

/* Makes every ${name}_work return. Later runs use only the calling thread, until the next ${name}_init. */
int ${name}_stop(void *memory);
"""


class RunDeclaration(NamedTuple):
    """A function that runs the model or one of its signatures."""

    signature: str
    """A C identifier, or nothing for the model itself."""
    inputs: Sequence[tuple[str, Tensor]]
    outputs: Sequence[tuple[str, Tensor]]

    @property
    def suffix(self) -> str:
        return f"run_{self.signature}" if self.signature else "run"


def identifier(text: str) -> str:
    """The nearest name that C takes."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def c_sources(image: Image, runs: Sequence[RunDeclaration], title: str, target: str, threads: int) -> dict[str, str]:
    """The text of each file, by its name. The first of `runs` is the model itself."""
    name, upper, main = image.name, image.name.upper(), runs[0]
    arrays = [
        f"{role}_{n}" for role, own in (("input", main.inputs), ("output", main.outputs)) for n in range(len(own))
    ]
    sizes = [f"{upper}_{array.upper()}_BYTES" for array in arrays]
    declarations = [f"static unsigned char {array}[{size} + 1];" for array, size in zip(arrays, sizes)]  # never empty
    fields = {
        "name": name,
        "NAME": upper,
        "title": _commented(title),
        "version": __version__,
        "target": target,
        "threads": threads,
        "memory_bytes": image.memory_bytes,
        "alignment": ALIGNMENT,
        "runs": "".join(_declaration(name, run) for run in runs),
        "workers": Template(_WORKERS).substitute(name=name, NAME=upper) if threads > 1 else "",
        "build": f"cc -O2{' -pthread' if threads > 1 else ''} main.c {name}.o -o {name}",
        "arrays": "\n".join(declarations),
        "pointers": ", ".join(arrays),
        "sizes": ", ".join(sizes),
        "usage": " ".join(arrays),
    }
    templates = {f"{name}.h": "header.h.in", "main.c": "main.c.in"}
    return {
        file: Template(Path(__file__).with_name(template).read_text()).substitute(fields)
        for file, template in templates.items()
    }


def _declaration(name: str, run: RunDeclaration) -> str:
    prefix = f"{name}_{run.signature}".rstrip("_").upper()
    subject = f"the signature {run.signature}" if run.signature else "the model"
    lines = ["", f"/* Runs {subject}. Tensors are dense and row-major, and need no alignment. */"]
    lines.append(f"int {name}_{run.suffix}(void *memory, const void *const inputs[], void *const outputs[]);")
    for role, tensors in (("INPUT", run.inputs), ("OUTPUT", run.outputs)):
        lines += ["", f"#define {prefix}_{role}S {len(tensors)}"]
        for position, (label, tensor) in enumerate(tensors):
            macro, info = f"#define {prefix}_{role}_{position}", tensor.info
            lines.append(f"{macro}_BYTES {info.nbytes} /* {_commented(label)}: {info} */")
            if info.quantization is not None and info.quantization.axis is None:
                lines += [f"{macro}_SCALE {float(info.scale)!r}f", f"{macro}_ZERO_POINT ({info.zero_point})"]
    return "\n".join([*lines, ""])


def _commented(text: str) -> str:
    """A name from a model's file, which must not be able to end its comment."""
    return re.sub(r"[^\w .:/;,+-]", "_", text, flags=re.ASCII)
