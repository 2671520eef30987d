"""Which workload runs a layer: that of its type, or else that of its main kernel's family."""

from armnnpy.backends.accelerated import WorkloadTable
from armnnpy.backends.cl.codegen.convolution import Separable
from armnnpy.backends.cl.codegen.dynamic_range import ProductWithPrologue
from armnnpy.backends.cl.workloads.attention import ClAttentionWorkload
from armnnpy.backends.cl.workloads.dynamic_range import ClDynamicRangeWorkload
from armnnpy.backends.cl.workloads.maps import ClMapWorkload
from armnnpy.backends.cl.workloads.mean import ClMeanWorkload
from armnnpy.backends.cl.workloads.products import (
    ClBatchMatMulWorkload,
    ClConvolution2dWorkload,
    ClFullyConnectedWorkload,
)
from armnnpy.backends.cl.workloads.reduction import ClReduceWorkload, ClSoftmaxWorkload
from armnnpy.backends.cl.workloads.windows import ClDepthwiseConvolution2dWorkload, ClPooling2dWorkload
from armnnpy.compiler.ir.control import For
from armnnpy.compiler.ir.kernels import (
    Attention,
    Convolution,
    Depthwise,
    DynamicRangeProduct,
    Map,
    MatMul,
    Pool,
    Reduce,
)

WORKLOADS = WorkloadTable(
    by_layer={
        "BatchMatMul": ClBatchMatMulWorkload,
        "Convolution2d": ClConvolution2dWorkload,
        "DepthwiseConvolution2d": ClDepthwiseConvolution2dWorkload,
        "FullyConnected": ClFullyConnectedWorkload,
        "Mean": ClMeanWorkload,
        "Pooling2d": ClPooling2dWorkload,
        "Reduce": ClReduceWorkload,
        "Softmax": ClSoftmaxWorkload,
    },
    by_family={
        Attention: ClAttentionWorkload,
        Convolution: ClConvolution2dWorkload,
        Depthwise: ClDepthwiseConvolution2dWorkload,
        DynamicRangeProduct: ClDynamicRangeWorkload,
        For: ClMapWorkload,  # any class can repeat kernels, and hands each to that of its family
        Map: ClMapWorkload,
        MatMul: ClBatchMatMulWorkload,
        Pool: ClPooling2dWorkload,
        ProductWithPrologue: ClDynamicRangeWorkload,
        Reduce: ClReduceWorkload,
        Separable: ClConvolution2dWorkload,
    },
)
