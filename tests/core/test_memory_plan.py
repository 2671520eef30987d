import numpy as np
import pytest

from armnnpy.backends.memory_plan import Block, plan_memory


@pytest.mark.parametrize("count", [0, 1, 40, 1200])  # the last is past the point where the method changes
def test_blocks_that_are_alive_together_never_overlap(rng, count):
    sizes, firsts = rng.choice([0, 1, 64, 65, 1000], count), rng.integers(-1, 60, count)
    lasts = firsts + rng.integers(0, 8, count)
    offsets, total = plan_memory({key: Block(*row) for key, row in enumerate(zip(sizes, firsts, lasts))}, 64)
    starts = np.array([offsets[key] for key in range(count)], int)
    ends = starts + sizes
    together = (firsts[:, None] <= lasts) & (firsts <= lasts[:, None]) & ~np.eye(count, dtype=bool)
    shared_bytes = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    assert not (together & (shared_bytes > 0)).any()
    assert not (starts % 64).any()
    assert ends.max(initial=0) <= total


@pytest.mark.parametrize("length", [10, 2000])
def test_a_chain_needs_two_buffers(length):
    assert plan_memory({step: Block(100, step, step + 1) for step in range(length)}, 64)[1] == 256


def test_small_blocks_share_the_place_of_a_large_one():
    assert plan_memory({"large": Block(128, 0, 0), "a": Block(64, 1, 2), "b": Block(64, 1, 2)}, 64)[1] == 128
