"""Whole programs: the prelude, the code of one or several kernels, and the entry point that calls it."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armnnpy.backends.cl.codegen.source import KernelCode, kernel_file
from armnnpy.backends.cl.traits import Traits
from armnnpy.utils.integers import ceil_div

SEQUENCE = "sequence"

_MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
_FUNCTION_OR_TYPE = re.compile(r"^(?:INLINE \w+ (?:NAMED\()?|} |typedef \w+ )(\w+)", re.MULTILINE)


class SequenceEntry(NamedTuple):
    """One step of a sequence."""

    code: KernelCode
    addresses: list[str]
    """Each of the step's arguments, as an expression of the persistent kernel's arguments."""
    tickets: int
    """How many work groups share its blocks."""
    after: int
    """How many of the sequence's tickets must be done before it starts."""


def single_program(code: KernelCode, traits: Traits) -> str:
    parameters = (operand.declaration(tensor in code.written, "restrict") for tensor, operand in code.operands.items())
    macros = {"NAME": code.name, "OWN_PARAMETERS": ", ".join(parameters)}
    return "\n".join([_prelude([code], traits, macros), code.text, kernel_file("single")])


def sequence_program(calls: Sequence[SequenceEntry], buffers: int, traits: Traits) -> str:
    """A persistent kernel. It takes the counters, the constants, and this many buffers named b0, b1 and so on."""
    units: dict[tuple[str, int], dict[int, SequenceEntry]] = {}
    for step, call in enumerate(calls):
        units.setdefault((call.code.text, call.code.groups), {})[step] = call
    ends = list(itertools.accumulate(call.tickets for call in calls))
    cases = [_case(number, steps) for number, steps in enumerate(units.values())]
    macros = {
        "BUFFERS": ", ".join(f"global uchar *b{number}" for number in range(buffers)),
        "TICKETS": ends[-1],
        "TICKET_STARTS": ", ".join(map(str, [0, *ends])),
        "TICKET_WAITS": ", ".join(str(call.after) for call in calls),
        "STEP_CASES": " \\\n  ".join(cases),
        "WORKER_THREADS": traits.max_group,
    }
    prelude = _prelude([call.code for call in calls], traits, macros)
    texts = [_isolated(text, number) for number, (text, _) in enumerate(units)]
    return "\n".join([prelude, *texts, kernel_file(SEQUENCE)])


def _case(unit: int, steps: Mapping[int, SequenceEntry]) -> str:
    """Steps with the same code share one call of it, so that it is compiled once."""
    *others, (_, last) = steps.items()
    code, pointers = last.code, []
    for index, operand in enumerate(code.operands.values()):
        choices = "".join(f"step == {step} ? {call.addresses[index]} : " for step, call in others)
        pointers.append(f"({operand.pointer_type})({choices}{last.addresses[index]})")
    labels = " ".join(f"case {step}:" for step in steps)
    call = f"run_{unit}_({', '.join(pointers)}, PLACE({code.threads}))"
    return f"{labels} RUN_BLOCKS({last.tickets}, {code.groups}, {code.local_bytes}, {call}) break;"


def _prelude(codes: Sequence[KernelCode], traits: Traits, own: Mapping[str, object]) -> str:
    macros = {
        **own,
        "LOCAL_VECTORS": max(ceil_div(max(code.local_bytes for code in codes), 16), 1),
        "RESTRICT": "restrict" if traits.ptx else "",  # Oclgrind cannot run it on inlined functions
        "HAS_PTX": int(traits.ptx),
        "HAS_EXACT_DIVISION": int(traits.exact_division),
        "USES_IMAGES": int(any(operand.layout.image for code in codes for operand in code.operands.values())),
        "USES_HALVES": int(any("widen" in code.text or "narrow" in code.text for code in codes)),
    }
    return "\n".join([*(f"#define {name} {value}" for name, value in macros.items()), kernel_file("prelude")])


def _isolated(text: str, number: int) -> str:
    """The code with its own names for functions and types, and with no macro left behind: C has no namespaces."""
    names = "|".join(sorted(set(_FUNCTION_OR_TYPE.findall(text))))
    forgotten = (f"#undef {macro}" for macro in dict.fromkeys(_MACRO.findall(text)))
    return "\n".join([re.sub(rf"\b({names})\b", rf"\1_{number}_", text), *forgotten])
