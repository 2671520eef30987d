"""Arm NN's enums, which PyArmNN has as plain ints."""

DataType_Float16 = 0
DataType_Float32 = 1
DataType_QAsymmU8 = 2
DataType_Signed32 = 3
DataType_Boolean = 4
DataType_QSymmS16 = 5
DataType_QSymmS8 = 6
DataType_QAsymmS8 = 7
DataType_BFloat16 = 8
DataType_Signed64 = 9

DataLayout_NCHW = 1
DataLayout_NHWC = 2
DataLayout_NDHWC = 3
DataLayout_NCDHW = 4

ActivationFunction_Sigmoid = 0
ActivationFunction_TanH = 1
ActivationFunction_Linear = 2
ActivationFunction_ReLu = 3
ActivationFunction_BoundedReLu = 4
ActivationFunction_SoftReLu = 5
ActivationFunction_LeakyReLu = 6
ActivationFunction_Abs = 7
ActivationFunction_Sqrt = 8
ActivationFunction_Square = 9
ActivationFunction_Elu = 10
ActivationFunction_HardSwish = 11

ArgMinMaxFunction_Min = 0
ArgMinMaxFunction_Max = 1

BinaryOperation_Add = 0
BinaryOperation_Div = 1
BinaryOperation_Maximum = 2
BinaryOperation_Minimum = 3
BinaryOperation_Mul = 4
BinaryOperation_Sub = 5
BinaryOperation_SqDiff = 6
BinaryOperation_Power = 7

ComparisonOperation_Equal = 0
ComparisonOperation_Greater = 1
ComparisonOperation_GreaterOrEqual = 2
ComparisonOperation_Less = 3
ComparisonOperation_LessOrEqual = 4
ComparisonOperation_NotEqual = 5

LogicalBinaryOperation_LogicalAnd = 0
LogicalBinaryOperation_LogicalOr = 1

UnaryOperation_Abs = 0
UnaryOperation_Exp = 1
UnaryOperation_Sqrt = 2
UnaryOperation_Rsqrt = 3
UnaryOperation_Neg = 4
UnaryOperation_LogicalNot = 5
UnaryOperation_Log = 6
UnaryOperation_Sin = 7
UnaryOperation_Ceil = 8

ReduceOperation_Sum = 0
ReduceOperation_Max = 1
ReduceOperation_Mean = 2
ReduceOperation_Min = 3
ReduceOperation_Prod = 4

PoolingAlgorithm_Max = 0
PoolingAlgorithm_Average = 1
PoolingAlgorithm_L2 = 2

PaddingMethod_IgnoreValue = 0
PaddingMethod_Exclude = 1

PaddingMode_Constant = 0
PaddingMode_Reflect = 1
PaddingMode_Symmetric = 2

OutputShapeRounding_Floor = 0
OutputShapeRounding_Ceiling = 1

ResizeMethod_Bilinear = 0
ResizeMethod_NearestNeighbor = 1

NormalizationAlgorithmChannel_Across = 0
NormalizationAlgorithmChannel_Within = 1

NormalizationAlgorithmMethod_LocalBrightness = 0
NormalizationAlgorithmMethod_LocalContrast = 1

MemorySource_Undefined = 0
MemorySource_Malloc = 1
MemorySource_DmaBuf = 2
MemorySource_DmaBufProtected = 4
MemorySource_Gralloc = 8

ShapeInferenceMethod_ValidateOnly = 0
ShapeInferenceMethod_InferAndValidate = 1

ProfilingDetailsMethod_Undefined = 0
ProfilingDetailsMethod_DetailsWithEvents = 1
ProfilingDetailsMethod_DetailsOnly = 2

__all__ = [
    "ActivationFunction_Abs",
    "ActivationFunction_BoundedReLu",
    "ActivationFunction_Elu",
    "ActivationFunction_HardSwish",
    "ActivationFunction_LeakyReLu",
    "ActivationFunction_Linear",
    "ActivationFunction_ReLu",
    "ActivationFunction_Sigmoid",
    "ActivationFunction_SoftReLu",
    "ActivationFunction_Sqrt",
    "ActivationFunction_Square",
    "ActivationFunction_TanH",
    "ArgMinMaxFunction_Max",
    "ArgMinMaxFunction_Min",
    "BinaryOperation_Add",
    "BinaryOperation_Div",
    "BinaryOperation_Maximum",
    "BinaryOperation_Minimum",
    "BinaryOperation_Mul",
    "BinaryOperation_Power",
    "BinaryOperation_SqDiff",
    "BinaryOperation_Sub",
    "ComparisonOperation_Equal",
    "ComparisonOperation_Greater",
    "ComparisonOperation_GreaterOrEqual",
    "ComparisonOperation_Less",
    "ComparisonOperation_LessOrEqual",
    "ComparisonOperation_NotEqual",
    "DataLayout_NCDHW",
    "DataLayout_NCHW",
    "DataLayout_NDHWC",
    "DataLayout_NHWC",
    "DataType_BFloat16",
    "DataType_Boolean",
    "DataType_Float16",
    "DataType_Float32",
    "DataType_QAsymmS8",
    "DataType_QAsymmU8",
    "DataType_QSymmS8",
    "DataType_QSymmS16",
    "DataType_Signed32",
    "DataType_Signed64",
    "LogicalBinaryOperation_LogicalAnd",
    "LogicalBinaryOperation_LogicalOr",
    "MemorySource_DmaBuf",
    "MemorySource_DmaBufProtected",
    "MemorySource_Gralloc",
    "MemorySource_Malloc",
    "MemorySource_Undefined",
    "NormalizationAlgorithmChannel_Across",
    "NormalizationAlgorithmChannel_Within",
    "NormalizationAlgorithmMethod_LocalBrightness",
    "NormalizationAlgorithmMethod_LocalContrast",
    "OutputShapeRounding_Ceiling",
    "OutputShapeRounding_Floor",
    "PaddingMethod_Exclude",
    "PaddingMethod_IgnoreValue",
    "PaddingMode_Constant",
    "PaddingMode_Reflect",
    "PaddingMode_Symmetric",
    "PoolingAlgorithm_Average",
    "PoolingAlgorithm_L2",
    "PoolingAlgorithm_Max",
    "ProfilingDetailsMethod_DetailsOnly",
    "ProfilingDetailsMethod_DetailsWithEvents",
    "ProfilingDetailsMethod_Undefined",
    "ReduceOperation_Max",
    "ReduceOperation_Mean",
    "ReduceOperation_Min",
    "ReduceOperation_Prod",
    "ReduceOperation_Sum",
    "ResizeMethod_Bilinear",
    "ResizeMethod_NearestNeighbor",
    "ShapeInferenceMethod_InferAndValidate",
    "ShapeInferenceMethod_ValidateOnly",
    "UnaryOperation_Abs",
    "UnaryOperation_Ceil",
    "UnaryOperation_Exp",
    "UnaryOperation_Log",
    "UnaryOperation_LogicalNot",
    "UnaryOperation_Neg",
    "UnaryOperation_Rsqrt",
    "UnaryOperation_Sin",
    "UnaryOperation_Sqrt",
]
