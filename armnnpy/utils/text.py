"""Text for people."""


def printable(text: object) -> str:
    """The text with control characters spelled out, so that a name from a model cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def size(count: float) -> str:
    """A number of bytes as text, such as "1.50 MB"."""
    return f"{count:.0f} B" if count < 1000 else _scaled(count / 1000, ("kB", "MB", "GB", "TB"))


def duration(microseconds: float) -> str:
    return _scaled(microseconds, ("us", "ms", "s"))


def _scaled(amount: float, units: tuple[str, ...]) -> str:
    while amount >= 999.5 and len(units) > 1:
        amount, units = amount / 1000, units[1:]
    return f"{amount:.{2 if amount < 9.995 else 1 if amount < 99.95 else 0}f} {units[0]}"


def backend_colour(backend: str) -> str:
    """A background for dark text, the same in every report."""
    known = {"": "#d9dde3", "CpuRef": "#f6c177", "CpuAcc": "#8ec5f2", "GpuAcc": "#96d9a8", "Hexagon": "#cfb0f0"}
    return known.get(backend, "#f4a9b8")
