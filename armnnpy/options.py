"""The choices that a user makes for one model."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from armnnpy.errors import InvalidArgumentError, LimitError
from armnnpy.tensor import TensorInfo


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that a model may ask for. They stop a small hostile file from exhausting the machine."""

    tensor_bytes: int = 4 << 30
    total_bytes: int = 16 << 30
    rank: int = 8
    layers: int = 100_000
    nesting: int = 16
    loop_rounds: int = 10_000_000
    packages: bool = True
    """False refuses every package, since a package is a program."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, numbers.Real) or not float(value) >= 0:
                raise InvalidArgumentError(f"The limit {name} must be a number that is not negative, not {value!r}.")

    def check(self, limit: str, amount: int, owner: object) -> None:
        if amount > getattr(self, limit):
            raise LimitError(
                f"The {owner} needs {limit} = {amount:,}, over the limit of {getattr(self, limit):,}. "
                f"If you trust the model, pass limits=armnnpy.Limits({limit}=...)."
            )

    def check_tensor(self, info: TensorInfo, owner: object) -> None:
        self.check("rank", info.rank, owner)
        # Work can grow with an empty tensor's other sizes, so they count too.
        self.check("tensor_bytes", math.prod(size for size in info.shape if size > 0) * info.dtype.itemsize, owner)


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a model is optimized and run. `armnnpy.load` documents each field."""

    threads: int | None = None
    fast_math: bool = False
    reference_arithmetic: bool = False
    profile: bool = False
    passes: bool = True
    cache_dir: str | os.PathLike[str] | None = None
    backend_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if self.threads is not None and not (hasattr(self.threads, "__index__") and self.threads >= 1):
            raise InvalidArgumentError(f"threads must be 1 or more, or None to choose, not {self.threads!r}.")
        if not isinstance(self.backend_options, Mapping) or not all(
            isinstance(options, Mapping) for options in self.backend_options.values()
        ):
            raise InvalidArgumentError("backend_options must be like {'GpuAcc': {'device': 0}}.")
        if not isinstance(self.limits, Limits):
            raise InvalidArgumentError(f"limits must be an armnnpy.Limits, not {self.limits!r}.")
