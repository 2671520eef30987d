"""Plans as Graphviz graphs."""

from collections.abc import Iterable, Mapping, Sequence

from armnnpy.network import Tensor
from armnnpy.optimizer import Plan
from armnnpy.utils.text import backend_colour, printable


def to_dot(plans: Mapping[str, Plan]) -> str:
    """The plans in Graphviz's language. Each after the first is a cluster with its name."""
    lines = ["digraph model {", 'node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11];']
    lines.append('edge [fontname="sans-serif", fontsize=9];')
    for number, (name, plan) in enumerate(plans.items()):
        body = _dot_lines(plan, f"n{number}_")
        lines += [f"subgraph cluster{number} {{", f"label={_label(name)};", *body, "}"] if number else body
    return "\n".join([*lines, "}\n"])


def _dot_lines(plan: Plan, prefix: str) -> list[str]:
    lines: list[str] = []
    makers: dict[Tensor, str] = {}

    def node(style: str, texts: Sequence[str], reads: Iterable[Tensor], writes: Iterable[Tensor]) -> None:
        name = f"{prefix}{len(lines)}"
        lines.append(f"{name} [label={_label(*texts)}, {style}];")
        lines.extend(f"{makers[t]} -> {name} [label={_label(f' {t.info}')}];" for t in reads if t in makers)
        makers.update(dict.fromkeys(writes, name))

    terminal = 'shape=ellipse, fillcolor="white"'
    for tensor in plan.inputs:
        node(terminal, [tensor.name], (), [tensor])
    for layer, backend in plan.steps:
        texts = [" + ".join(each.type for each in layer.covered), layer.name, backend.id]
        node(f'fillcolor="{backend_colour(backend.id)}"', texts, dict.fromkeys(layer.operands), layer.outputs)
    for tensor in plan.outputs:
        node(terminal, [tensor.name], [tensor], ())
    return lines


def _label(*lines: str) -> str:
    """Text as a Graphviz label: with backslashes and entities escaped, and cut to the length that it takes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line)[:200].translate(escapes) for line in lines) + '"'
