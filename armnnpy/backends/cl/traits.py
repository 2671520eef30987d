"""What kernel generators may know about a device."""

from dataclasses import dataclass
from enum import StrEnum, auto

MAX_GROUP = 256
"""No kernel asks for a larger work group."""


class Dot(StrEnum):
    """Ways to multiply four pairs of bytes and add them up. Each has its branch in dot.cl."""

    PTX = auto()
    KHR = auto()
    ARM = auto()
    PLAIN = auto()


@dataclass(frozen=True)
class Traits:
    """The defaults are the least that OpenCL 1.2 promises."""

    is_gpu: bool = True
    units: int = 1
    max_group: int = 1
    registers: int = 96
    """The 32-bit registers that a thread should stay within."""
    local_bytes: int = 1024
    max_allocation: int = 1 << 20
    max_arguments: int = 32
    image_size: tuple[int, int] = (0, 0)
    """The widest and tallest 2D image, in texels."""
    max_images: int = 8
    """How many images one kernel may read."""
    prefers_images: bool = False
    shares_memory: bool = False
    """Whether the device and the host use the same memory."""
    exact_division: bool = False
    ptx: bool = False
    """Whether kernels may hold NVIDIA's assembly."""
    dot: Dot | None = None
    tensor_cores: bool = False
    sequences: bool = False
    """Whether work groups can wait for each other and see each other's results, as a persistent kernel needs."""
    in_sequence: bool = False
    """Whether the kernel is a step of a persistent kernel, which has a group of `max_group` threads on each unit."""

    @property
    def min_group(self) -> int:
        return self.max_group if self.in_sequence else 1

    def group_near(self, threads: int) -> int:
        return min(max(threads, self.min_group), self.max_group)
