"""Whole programs: the prelude, the code of one or several kernels, and the entry point that calls it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armnnpy.backends.cl.codegen.run_time import ROUND
from armnnpy.backends.cl.codegen.source import KernelCode, kernel_file
from armnnpy.backends.cl.traits import Traits
from armnnpy.sizes import is_fixed
from armnnpy.utils.integers import ceil_div

SEQUENCE = "sequence"
SUB_BUFFER_ALIGNMENT = 512
"""A buffer's offset in its slab is a multiple of this, which leaves room in the same word for the slab's number."""

_MOST_COMPARED = 4
"""Up to this many steps with the same code find their arguments by comparisons, which are quicker than a table."""
_MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
_FUNCTION_OR_TYPE = re.compile(r"^(?:INLINE \w+ (?:NAMED\()?|} |typedef \w+ )(\w+)", re.MULTILINE)


class SequenceEntry(NamedTuple):
    """One step of a sequence."""

    code: KernelCode
    in_buffers: tuple[bool, ...]
    """For each of its arguments: whether it is a buffer, and not one of the packed constants."""
    places: list[int]
    """For each of its arguments: the constant's offset, or the buffer's offset plus the number of its slab."""
    tickets: int
    """How many work groups share its blocks. With 0, the group that ran the step before goes on to this one."""
    after: int
    """How many of the sequence's tickets must be done before it starts."""


def single_program(code: KernelCode, traits: Traits) -> str:
    parameters = [operand.declaration(tensor in code.written, "restrict") for tensor, operand in code.operands.items()]
    parameters += [f"uint {ROUND}"] if code.in_loop else []
    macros = {"NAME": code.name, "OWN_PARAMETERS": ", ".join(parameters)}
    return "\n".join([_prelude([code], traits, macros), code.text, kernel_file("single")])


def sequence_program(calls: Sequence[SequenceEntry], slabs: int, traits: Traits) -> str:
    """A persistent kernel. It takes the counters, the constants, and this many slabs of memory named b0, b1 and so on.

    If its steps are the body of a loop, it also takes which rounds to run.
    """
    bodies: dict[tuple[str, int, tuple[bool, ...]], dict[int, SequenceEntry]] = {}
    for step, call in enumerate(calls):
        bodies.setdefault((call.code.text, call.code.groups, call.in_buffers), {})[step] = call
    body_numbers = {step: number for number, steps in enumerate(bodies.values()) for step in steps}
    rows, tickets, places = [], 0, list[int]()
    for step, call in enumerate(calls):
        rows.append(f"{{{tickets}, {call.after}, {body_numbers[step]}, {len(places)}}}")
        tickets += call.tickets
        places += call.places
    macros = {
        "SLAB_PARAMETERS": ", ".join(f"global uchar *b{number}" for number in range(slabs)),
        "TICKETS": tickets,
        "STEP_TABLE": ", ".join([*rows, f"{{{tickets}}}", f"{{{tickets + 1}}}"]),
        "HAS_CHAINS": int(not all(call.tickets for call in calls)),
        "SHARES_BODIES": int(len(bodies) < len(calls)),
        "IS_LOOP": int(calls[0].code.in_loop),
        "BODY_CASES": " \\\n  ".join(_case(number, steps) for number, steps in enumerate(bodies.values())),
        "WORKER_THREADS": traits.max_group,
    }
    if any(len(steps) > _MOST_COMPARED for steps in bodies.values()):
        macros |= {
            "SLAB_COUNT": slabs,
            "SUB_BUFFER_ALIGNMENT": SUB_BUFFER_ALIGNMENT,
            "LIST_SLABS": " ".join(f"slabs[{number}] = b{number};" for number in range(slabs)),
            "PLACES": ", ".join(map(str, places)),
        }
    prelude = _prelude([call.code for call in calls], traits, macros)
    texts = [_isolated(text, number) for number, (text, *_) in enumerate(bodies)]
    return "\n".join([prelude, *texts, kernel_file(SEQUENCE)])


def _case(body: int, steps: Mapping[int, SequenceEntry]) -> str:
    """Steps with the same code share one call of it, so that it is compiled once."""
    code, tickets = next(iter(steps.values())).code, max(1, *(call.tickets for call in steps.values()))
    pointers = [f"({each.pointer_type})({_address(steps, index)})" for index, each in enumerate(code.operands.values())]
    arguments = ", ".join([*pointers, ROUND] if code.in_loop else pointers)
    call = f"run_{body}_({arguments}, PLACE({code.threads}))"
    if is_fixed(code.groups):
        return f"case {body}: RUN_BLOCKS({tickets}, {code.groups}, {code.local_bytes}, {call}) break;"
    run = f"if (share < count) RUN_BLOCKS({tickets}, count, {code.local_bytes}, {call})"
    return f"case {body}: {{ const uint count = block_count_{body}_({arguments}); {run} }} break;"


def _address(steps: Mapping[int, SequenceEntry], index: int) -> str:
    """An expression for one argument of whichever of these steps is running."""
    *others, (_, last) = steps.items()
    others = [(step, call) for step, call in others if call.places[index] != last.places[index]]
    if len(others) >= _MOST_COMPARED:
        return f"BUFFER_OF({index})" if last.in_buffers[index] else f"(constants + PLACE_OF({index}))"

    def fixed(call: SequenceEntry) -> str:
        place, slab = call.places[index], call.places[index] % SUB_BUFFER_ALIGNMENT
        return f"(b{slab} + {place - slab})" if call.in_buffers[index] else f"(constants + {place})"

    return "".join(f"step == {step} ? {fixed(call)} : " for step, call in others) + fixed(last)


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
