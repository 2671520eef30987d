"""Two profiles, layer by layer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from armnnpy.profiling.layer_times import LayerTime


@dataclass(frozen=True)
class LayerChange:
    """The same layers in two profiles. Times are in microseconds, and None in a profile that lacks the layers."""

    name: str
    before: float | None
    after: float | None
    backend_before: str
    backend_after: str

    @property
    def change(self) -> float:
        """The microseconds by which it got slower. Below 0 it got faster."""
        return (self.after or 0) - (self.before or 0)


def layer_changes(before: Sequence[LayerTime], after: Sequence[LayerTime]) -> list[LayerChange]:
    """Matches rows by their layers' names, in the order of `after`.

    Backends fuse differently, so rows that share a layer are taken together until both sides cover the same ones.
    """
    rows = [*after, *before]
    leaders = list(range(len(rows)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            row = leaders[row]
        return row

    first_rows: dict[tuple[str, int], int] = {}
    for row, keys in enumerate([*_keys(after), *_keys(before)]):
        for key in keys:
            joined = leader(row), leader(first_rows.setdefault(key, row))
            leaders[max(joined)] = min(joined)
    groups: dict[int, tuple[list[LayerTime], list[LayerTime]]] = {}
    for row, layer in enumerate(rows):
        old, new = groups.setdefault(leader(row), ([], []))
        (new if row < len(after) else old).append(layer)
    return [_change(old, new) for old, new in groups.values()]


def _keys(rows: Sequence[LayerTime]) -> list[list[tuple[str, int]]]:
    """Each row's layer names. A name that recurs, as at another shape, is told apart by a count."""
    seen, keys = Counter[str](), []
    for row in rows:
        names = row.layers or (row.name,)
        seen.update(names)
        keys.append([(name, seen[name]) for name in names])
    return keys


def _change(old: list[LayerTime], new: list[LayerTime]) -> LayerChange:
    names = dict.fromkeys(name for row in (*new, *old) for name in row.layers or (row.name,))
    before, after = (sum(row.time for row in rows) if rows else None for rows in (old, new))
    backends = [", ".join(dict.fromkeys(row.backend for row in rows)) for rows in (old, new)]
    return LayerChange(" + ".join(names), before, after, *backends)
