"""Reads the assembly that LLVM writes."""

import re


def inner_loops(assembly):
    """The instructions of each block that branches back to its own start."""
    for label, body in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.L)", assembly, re.MULTILINE | re.DOTALL):
        lines = [line.strip() for line in body.splitlines() if re.match(r"\s+[a-z]", line)]
        ends = [number for number, line in enumerate(lines) if line.endswith(label)]
        if ends:
            yield lines[: ends[0] + 1]
