"""Whole-number arithmetic for sizes and tiles."""


def ceil_div(count: int, divisor: int) -> int:
    return -(-count // divisor)


def align(size: int, alignment: int) -> int:
    """The least multiple of `alignment` that is not below `size`."""
    return ceil_div(size, alignment) * alignment


def power_below(count: int) -> int:
    """The largest power of two that is at most `count`."""
    return 1 << (count.bit_length() - 1)
