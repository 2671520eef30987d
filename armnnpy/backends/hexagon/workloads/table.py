"""Which workload class runs each layer on Hexagon."""

from armnnpy.backends.accelerated import WorkloadTable
from armnnpy.backends.hexagon.workloads.convolution import HexagonConvolutionWorkload
from armnnpy.backends.hexagon.workloads.depthwise import HexagonDepthwiseWorkload
from armnnpy.backends.hexagon.workloads.map import HexagonMapWorkload
from armnnpy.backends.hexagon.workloads.mean import HexagonMeanWorkload
from armnnpy.backends.hexagon.workloads.pooling import HexagonPooling2dWorkload
from armnnpy.backends.hexagon.workloads.reduce import HexagonReduceWorkload
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Map, Pool, Reduce

WORKLOADS = WorkloadTable(
    by_layer={
        "Mean": HexagonMeanWorkload,
        "Pooling2d": HexagonPooling2dWorkload,
    },
    by_family={
        Map: HexagonMapWorkload,
        Reduce: HexagonReduceWorkload,
        Pool: HexagonPooling2dWorkload,
        Depthwise: HexagonDepthwiseWorkload,
        Convolution: HexagonConvolutionWorkload,
    },
)
