"""Which class runs each layer. Importing this brings in every generator, which a stored model never needs."""

from armnnpy.backends.accelerated import WorkloadTable
from armnnpy.backends.cpu.codegen.bands import Chain
from armnnpy.backends.cpu.workloads.attention import CpuAttentionWorkload
from armnnpy.backends.cpu.workloads.control import CpuControlWorkload
from armnnpy.backends.cpu.workloads.dynamic_range import CpuDynamicRangeWorkload, Projections
from armnnpy.backends.cpu.workloads.map import CpuMapWorkload
from armnnpy.backends.cpu.workloads.matmul import CpuBatchMatMulWorkload
from armnnpy.backends.cpu.workloads.reduce import CpuMeanWorkload, CpuReduceWorkload, CpuSoftmaxWorkload
from armnnpy.backends.cpu.workloads.scan import CpuScanWorkload
from armnnpy.backends.cpu.workloads.sliding import (
    CpuChainWorkload,
    CpuConvolution2dWorkload,
    CpuDepthwiseConvolution2dWorkload,
    CpuFullyConnectedWorkload,
    CpuPooling2dWorkload,
)
from armnnpy.backends.cpu.workloads.top_k import CpuTopKWorkload
from armnnpy.compiler.ir.control import For, Point, Switch, While
from armnnpy.compiler.ir.kernels import (
    Attention,
    Convolution,
    Depthwise,
    DynamicRangeProduct,
    Map,
    MatMul,
    Pool,
    Reduce,
    Scan,
    TopK,
)

WORKLOADS = WorkloadTable(
    by_layer={
        "BatchMatMul": CpuBatchMatMulWorkload,
        "Convolution2d": CpuConvolution2dWorkload,
        "DepthwiseConvolution2d": CpuDepthwiseConvolution2dWorkload,
        "FullyConnected": CpuFullyConnectedWorkload,
        "Mean": CpuMeanWorkload,
        "Pooling2d": CpuPooling2dWorkload,
        "Reduce": CpuReduceWorkload,
        "Softmax": CpuSoftmaxWorkload,
    },
    by_family={
        Attention: CpuAttentionWorkload,
        Chain: CpuChainWorkload,
        Convolution: CpuConvolution2dWorkload,
        Depthwise: CpuDepthwiseConvolution2dWorkload,
        DynamicRangeProduct: CpuDynamicRangeWorkload,
        For: CpuControlWorkload,
        Map: CpuMapWorkload,
        MatMul: CpuBatchMatMulWorkload,
        Point: CpuControlWorkload,
        Pool: CpuPooling2dWorkload,
        Projections: CpuDynamicRangeWorkload,
        Reduce: CpuReduceWorkload,
        Scan: CpuScanWorkload,
        Switch: CpuControlWorkload,
        TopK: CpuTopKWorkload,
        While: CpuControlWorkload,
    },
)
