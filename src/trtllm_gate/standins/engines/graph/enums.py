"""TensorRT's enumerations. Upstream prints their members into the names of layers."""

from typing import Any

from trtllm_gate.standins.bindings.enums import NativeEnum


def _enum(name: str, members: str) -> Any:
    create: Any = NativeEnum
    return create(name, members, module=__name__, start=0)


ActivationType = _enum(
    "ActivationType", "RELU SIGMOID TANH LEAKY_RELU ELU SELU SOFTSIGN SOFTPLUS CLIP"
)
BuilderFlag = _enum(
    "BuilderFlag",
    """FP16 BF16 FP8 INT8 MONITOR_MEMORY OBEY_PRECISION_CONSTRAINTS REFIT REFIT_INDIVIDUAL
    SPARSE_WEIGHTS STRIP_PLAN WEIGHT_STREAMING""",
)
# Plugins are given their types by number, so the order of these members matters.
DataType = _enum("DataType", "FLOAT HALF INT8 INT32 BOOL UINT8 FP8 BF16 INT64 INT4 FP4")
ElementWiseOperation = _enum(
    "ElementWiseOperation", "SUM PROD MAX MIN SUB DIV POW FLOOR_DIV AND OR XOR EQUAL GREATER LESS"
)
ExecutionContextAllocationStrategy = _enum(
    "ExecutionContextAllocationStrategy", "STATIC ON_PROFILE_CHANGE USER_MANAGED"
)
FillOperation = _enum("FillOperation", "LINSPACE RANDOM_UNIFORM RANDOM_NORMAL")
GatherMode = _enum("GatherMode", "DEFAULT ELEMENT ND")
LayerType = _enum(
    "LayerType",
    """ACTIVATION ASSERTION CAST CONCATENATION CONDITION CONDITIONAL_INPUT CONDITIONAL_OUTPUT
    CONSTANT CONVOLUTION DECONVOLUTION DEQUANTIZE DYNAMIC_QUANTIZE EINSUM ELEMENTWISE FILL GATHER
    GRID_SAMPLE IDENTITY ITERATOR LOOP_OUTPUT LRN MATRIX_MULTIPLY NMS NON_ZERO NORMALIZATION ONE_HOT
    PADDING PARAMETRIC_RELU PLUGIN_V2 PLUGIN_V3 POOLING QUANTIZE RAGGED_SOFTMAX RECURRENCE REDUCE
    RESIZE REVERSE_SEQUENCE SCALE SCATTER SELECT SHAPE SHUFFLE SLICE SOFTMAX TOPK TRIP_LIMIT
    UNARY""",
)
MatrixOperation = _enum("MatrixOperation", "NONE TRANSPOSE VECTOR")
NetworkDefinitionCreationFlag = _enum(
    "NetworkDefinitionCreationFlag", "EXPLICIT_BATCH STRONGLY_TYPED"
)
PluginFieldType = _enum(
    "PluginFieldType", "FLOAT16 FLOAT32 FLOAT64 INT8 INT16 INT32 CHAR DIMS UNKNOWN BF16 INT64"
)
ProfilingVerbosity = _enum("ProfilingVerbosity", "LAYER_NAMES_ONLY NONE DETAILED")
ReduceOperation = _enum("ReduceOperation", "SUM PROD MAX MIN AVG")
SampleMode = _enum("SampleMode", "STRICT_BOUNDS WRAP CLAMP FILL REFLECT")
TensorIOMode = _enum("TensorIOMode", "NONE INPUT OUTPUT")
TensorLocation = _enum("TensorLocation", "DEVICE HOST")
UnaryOperation = _enum("UnaryOperation", "EXP LOG SQRT RECIP ABS NEG SIN COS ERF NOT ROUND")
