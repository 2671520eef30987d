"""The shorthand for parse, optimize and load."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from armnnpy.network import Network
from armnnpy.optimizer import optimize
from armnnpy.optimizer.carry import with_carried_state
from armnnpy.optimizer.outputs import with_outputs
from armnnpy.options import Limits, Options
from armnnpy.parsers import ModelSource, parse
from armnnpy.runtime import Model, Runtime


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
) -> Model:
    """Makes a model ready to run.

    Args:
        source: A path, the bytes of a .tflite or .onnx file, or a Network.
        backends: Ids in order of preference. Only these run layers. The default is CpuAcc, then CpuRef.
        threads: How many threads CpuAcc uses. The default follows the cores that the process may use.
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
    network = source if isinstance(source, Network) else parse(source, options.limits)
    is_whole_file = network is not source and outputs is None and not carry
    if carry:
        network, input_shapes = with_carried_state(network, carry, {} if input_shapes is None else input_shapes)
    if outputs is not None:
        network = with_outputs(network, outputs)
    optimized = optimize(network, backends, options, input_shapes=input_shapes)
    return Runtime().load(dataclasses.replace(optimized, is_whole_file=is_whole_file))
