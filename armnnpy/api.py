"""The shorthand for parse, optimize and load."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from armnnpy.backends import registry
from armnnpy.options import Limits, Options
from armnnpy.runtime.model import Model
from armnnpy.runtime.storage.opening import open_origin
from armnnpy.runtime.storage.recipe import Recipe

if TYPE_CHECKING:
    from armnnpy.network import Network
    from armnnpy.parsers import ModelSource


def load(
    source: ModelSource | Network,
    backends: str | Iterable[str] | None = None,
    *,
    threads: int | None = None,
    fast_math: bool = False,
    reference_arithmetic: bool = False,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | None = None,
    carry: bool | Mapping[str, str] | None = None,
    profile: bool = False,
    passes: bool = True,
    cache_dir: str | os.PathLike[str] | None = None,
    backend_options: Mapping[str, Mapping[str, Any]] | None = None,
    limits: Limits | None = None,
    allow_compile: bool = False,
) -> Model:
    """Makes a model ready to run.

    Args:
        source: A path, the bytes of a .tflite or .onnx file, or a Network. A path that ends in .armnnpy is a package,
            which is a program: load only those that you trust.
        backends: Ids in order of preference. Only these run layers. The default is CpuAcc, then CpuRef.
        threads: How many threads CpuAcc uses, and the most that copy for GpuAcc. The default follows the cores that
            the process may use.
        fast_math: Lets backends trade float accuracy for speed. Integer results never change.
        reference_arithmetic: Dynamic-range layers quantize their inputs as LiteRT's reference kernels do, which is
            less accurate than the default.
        input_shapes: Shapes by input name, in place of the file's. A size of -1 lets a run have any.
        outputs: The names of the tensors that a run gives, inner ones too, in place of the file's outputs.
        carry: Outputs that feed inputs in the next call, as {input: output}. True pairs those of the same name, shape
            and type. They become state, which starts at zero, and leave `inputs` and `outputs`.
        profile: Records events for `model.profiler`.
        passes: False keeps every layer apart, to help find a fault. It is slower.
        cache_dir: Where compiled code is kept. The default is ARMNNPY_CACHE_DIR, or the user's cache folder.
        backend_options: Each backend's own options, by its id. `armnnpy backends` lists them.
        limits: The most memory, layers and nesting that the model may ask for.
        allow_compile: Lets a package compile what it lacks: code for this processor, other shapes or other options.
    """
    options = Options(
        threads=threads,
        fast_math=fast_math,
        reference_arithmetic=reference_arithmetic,
        profile=profile,
        passes=passes,
        cache_dir=cache_dir,
        backend_options=backend_options or {},
        limits=limits or Limits(),
    )
    recipe = Recipe(registry.preference_list(backends), input_shapes, outputs, carry)
    return Model(open_origin(source, recipe, options, allow_compile))
