"""TensorFlow's ops."""

import math
from collections.abc import Callable

from graphtool.ir.dialects import formulas, hlo, jaxpr, layers
from graphtool.ir.dialects.attributes import integers
from graphtool.ir.dialects.facts import NOTHING, Cost, CostRule, Kind, Operation, Table, Trait, akin_to, rows, same_as
from graphtool.ir.dialects.layers import Shape, akin_by_rule, each_operand, each_result

_KNOWN = hlo.OPS | jaxpr.OPS


def _matmul(op: Operation) -> Cost:
    is_transposed = "True" in (op.attribute("transpose_a"), op.attribute("adj_x"))
    return Cost(2 * op.size * op.operands[0][-2 if is_transposed else -1])


def _sum_of_all(op: Operation) -> Cost:
    """A loop's gradient also gathers its trips' arrays in this way, by adding lists that have one each."""
    return Cost(op.size * (len(op.operands) - 1)) if op.results else NOTHING


def _local_response_norm(op: Operation) -> Cost:
    """A square, a sum over the nearby channels, a scale, a shift, a power and a quotient."""
    return Cost(op.size * (2 * int(op.attribute("depth_radius", "5")) + 4), op.size)


def _is_channels_first(op: Operation) -> bool:
    return op.attribute("data_format").strip('"').startswith(("NC", "CHANNELS_FIRST"))


def _convolution(op: Operation, image: Shape, kernel: Shape, result: Shape) -> Cost:
    """As XLA counts, and so without the products that fall on padding. It holds for a depthwise kernel too."""
    strides = integers(op.attribute("strides"))
    dilations = integers(op.attribute("dilations")) or [1] * len(image)
    padding = integers(op.attribute("explicit_paddings")) or [0] * 2 * len(image)
    if not len(image) == len(kernel) == len(strides):
        raise ValueError("several batch axes are not counted")
    products = result[0] * kernel[-2] * kernel[-1]
    for axis, taps in enumerate(kernel[:-2], 2 if _is_channels_first(op) else 1):
        starts = range(0, result[axis] * strides[axis], strides[axis])
        offsets = range(0, taps * dilations[axis], dilations[axis])
        before = padding[2 * axis]
        if "SAME" in op.attribute("padding"):
            before = max(0, starts[-1] + offsets[-1] + 1 - image[axis]) // 2
        products *= sum(0 <= start + offset - before < image[axis] for start in starts for offset in offsets)
    return Cost(2 * products)


def _pooling(formula: Callable[[int, int], Cost], is_gradient: bool = False) -> CostRule:
    def rule(op: Operation) -> Cost:
        pooled = op.operand_size(-1) if is_gradient else op.size
        return formula(pooled, pooled * math.prod(integers(op.attribute("ksize"))))

    return rule


def _along_last_axis(formula: Callable[[int, int], Cost]) -> CostRule:
    return lambda op: formula(op.size, layers.rows_along(op.results[0], -1))


def _cross_entropy(op: Operation) -> Cost:
    """The op returns the loss's gradient too, which is the softmax less the labels."""
    size = op.operand_size()
    return layers.log_softmax(size, op.size).plus(Cost(2 * op.operand_size(1) + 2 * size))


def _batch_norm(op: Operation) -> Cost:
    return layers.norm(op.size, op.operand_size(1), affine=2, has_statistics=op.attribute("is_training") == "False")


def _batch_norm_gradient(op: Operation) -> Cost:
    return layers.norm_gradient(op.size, [True] * 3, has_statistics=op.attribute("is_training") == "False")


def _activations(spellings: dict[str, str]) -> Table:
    rules = {own: layers.activation(name) for own, name in spellings.items()}
    gradients = {f"{own}Grad": layers.activation_gradient(name) for own, name in spellings.items()}
    return akin_by_rule(_KNOWN, "exp", rules | gradients)


OPS: Table = {
    **same_as(
        _KNOWN,
        """abs=Abs acos=Acos acosh=Acosh add=Add,AddV2,BiasAdd and=LogicalAnd,BitwiseAnd asin=Asin asinh=Asinh atan=Atan
        atan2=Atan2 atanh=Atanh ceil=Ceil cos=Cos cosh=Cosh div=Div,RealDiv,Reciprocal eq=Equal erf=Erf exp=Exp
        expm1=Expm1 floor=Floor ge=GreaterEqual gt=Greater le=LessEqual log=Log log1p=Log1p logistic=Sigmoid lt=Less
        max=Maximum,Relu min=Minimum mul=Mul ne=NotEqual neg=Neg not=LogicalNot or=LogicalOr,BitwiseOr pow=Pow
        rsqrt=Rsqrt select=Select,SelectV2 sin=Sin sinh=Sinh sqrt=Sqrt square=Square sub=Sub tan=Tan tanh=Tanh
        xor=BitwiseXor reduce_and=All reduce_max=Max reduce_min=Min reduce_or=Any reduce_prod=Prod
        broadcast=BroadcastTo,Fill,OnesLike,ZerosLike convert=Cast expand_dims=ExpandDims reshape=Reshape
        squeeze=Squeeze stop_gradient=StopGradient,PreventGradient transpose=Transpose concatenate=ConcatV2
        gather=GatherV2,GatherNd pad=Pad,PadV2,MirrorPad reverse=ReverseV2 slice=Slice,StridedSlice split=Split,SplitV
        stack=Pack tile=Tile unstack=Unpack constant=Const iota=Range tuple=NoOp if=If,StatelessIf
        case=Case,StatelessCase while=While,StatelessWhile addupdate=AssignAddVariableOp,AssignSubVariableOp
        swap=AssignVariableOp argmax=ArgMax argmin=ArgMin erfc=Erfc top_k=TopKV2 gather=ResourceGather
        pad=MatrixBandPart,StridedSliceGrad random_seed=StatelessRandomGetKeyCounter
        transpose=BatchToSpaceND,DepthToSpace,SpaceToBatchND,SpaceToDepth""",
    ),
    # TensorFlow hands the buffer on, or looks only at its shape.
    **akin_to(_KNOWN, "copy=Identity,ReadVariableOp,EnsureShape", traits=Trait.VIEW | Trait.PASSES_ON),
    **rows("IdentityN Shape ShapeN Size", Kind.OTHER, traits=Trait.VIEW),
    **akin_to(_KNOWN, "dot=MatMul,BatchMatMul,BatchMatMulV2,BatchMatMulV3", _matmul),
    **akin_to(_KNOWN, "dot=Einsum", lambda op: layers.einsum(op.attribute("equation"), op.operands)),
    **akin_by_rule(
        _KNOWN,
        "conv",
        {
            "Conv,Conv2D,Conv3D,DepthwiseConv2dNative": (
                lambda op: _convolution(op, op.operands[0], op.operands[1], op.results[0])
            ),
            "Conv2DBackpropInput,Conv3DBackpropInputV2,DepthwiseConv2dNativeBackpropInput": (
                lambda op: _convolution(op, op.results[0], op.operands[1], op.operands[2])
            ),
            "Conv2DBackpropFilter,Conv3DBackpropFilterV2,DepthwiseConv2dNativeBackpropFilter": (
                lambda op: _convolution(op, op.operands[0], op.results[0], op.operands[2])
            ),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "reduce",
        {
            "Mean": each_operand(Cost(1)),
            "L2Loss": each_operand(Cost(2)),
            "BiasAddGrad": formulas.reduction,
            "Softmax": _along_last_axis(layers.softmax),
            "LogSoftmax": _along_last_axis(layers.log_softmax),
            "SoftmaxCrossEntropyWithLogits,SparseSoftmaxCrossEntropyWithLogits": _cross_entropy,
            "LRN": _local_response_norm,
            "LRNGrad": lambda op: layers.repeated(_local_response_norm(op), 2),
            "FusedBatchNorm,FusedBatchNormV2,FusedBatchNormV3": _batch_norm,
            "FusedBatchNormGrad,FusedBatchNormGradV2,FusedBatchNormGradV3": _batch_norm_gradient,
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "reduce_window",
        {
            "MaxPool,MaxPool3D,MaxPoolWithArgmax": _pooling(layers.max_pool),
            "AvgPool,AvgPool3D": _pooling(layers.average_pool),
            # It looks for each maximum again.
            "MaxPoolGrad,MaxPool3DGrad": _pooling(lambda _, reads: Cost(reads), is_gradient=True),
            "AvgPoolGrad,AvgPool3DGrad": _pooling(layers.average_pool_gradient, is_gradient=True),
        },
    ),
    **_activations(
        {"LeakyRelu": "leaky_relu", "Relu6": "relu6", "Softplus": "softplus", "Softsign": "soft_sign"},
    ),
    **akin_by_rule(_KNOWN, "exp", {"Elu": layers.activation("elu"), "Selu": layers.activation("selu")}),
    # The gradients among these are given their function's result.
    **akin_by_rule(
        _KNOWN,
        "select",
        {
            "ClipByValue,ReluGrad,SqrtGrad,SquaredDifference": each_result(Cost(2)),
            "DivNoNan,MulNoNan,ReciprocalGrad,SigmoidGrad,TanhGrad": each_result(Cost(3)),
            "EluGrad,RsqrtGrad": each_result(Cost(4)),
            "SeluGrad": each_result(Cost(5)),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "gather",
        {
            "ResizeNearestNeighbor": formulas.only_moves,
            "ResizeBilinear": each_result(layers.interpolation(2)),
            "ResizeBilinearGrad": each_operand(layers.interpolation(2)),
            "OneHot": each_result(Cost(2)),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "scatter",
        {
            "ResizeNearestNeighborGrad,UnsortedSegmentSum": each_operand(Cost(1)),
            "ScatterNd": lambda op: Cost(op.operand_size(1)),
            "TensorScatterAdd": formulas.combining_scatter,
            "TensorScatterUpdate": formulas.only_moves,
        },
    ),
    **akin_to(_KNOWN, "add=AddN", _sum_of_all, Trait.COMMUTES),
    **akin_to(_KNOWN, "reduce_sum=Sum", formulas.reduction, Trait.TAKES_AXES),
    # The axis is an operand, which a rule does not see. It saves only one element a row.
    **akin_to(_KNOWN, "cumsum=Cumsum cumprod=Cumprod", formulas.elementwise),
    **akin_to(
        _KNOWN,
        """div=FloorDiv,TruncateDiv rem=FloorMod,Mod,TruncateMod round=Round,Rint sign=Sign
        is_finite=IsFinite,IsInf,IsNan""",
        formulas.elementwise,
    ),
    **akin_to(
        _KNOWN,
        """rng=RandomUniform,RandomUniformInt,RandomStandardNormal,TruncatedNormal
        rng=StatelessRandomUniformV2,StatelessRandomUniformIntV2,StatelessRandomNormalV2,StatelessTruncatedNormalV2""",
        each_result(layers.DRAW),
    ),
    # A list holds its arrays where they lie, and copies them only to join or to split them.
    **akin_to(
        _KNOWN,
        """dynamic_slice=TensorListGetItem,TensorListPopBack dynamic_update_slice=TensorListSetItem,TensorListPushBack
        empty=EmptyTensorList,TensorListReserve""",
        traits=Trait.FREE,
    ),
    **akin_to(_KNOWN, "stack=TensorListStack unstack=TensorListFromTensor", formulas.only_moves),
    **rows(
        """BroadcastGradientArgs ConcatOffset InvertPermutation Rank TensorListElementShape TensorListLength
        VariableShape""",
        Kind.OTHER,
        traits=Trait.FREE,
    ),
    **akin_to(
        _KNOWN,
        """bitcast=Bitcast cholesky=Cholesky qr=Qr svd=Svd lu=Lu,MatrixInverse,MatrixSolve
        fft=FFT,IFFT,RFFT,IRFFT,FFT2D,IFFT2D rng=Multinomial,RandomShuffle all_reduce=CollectiveReduceV2
        all_gather=CollectiveGatherV2""",
    ),
}
