"""The ops of HLO and StableHLO, with `-` written `_` and no prefix, and what XLA's custom calls are."""

import re

from graphtool.ir.dialects import attributes, common, formulas, windows
from graphtool.ir.dialects.facts import (
    Cost,
    CostRule,
    Facts,
    Kind,
    Operation,
    Table,
    Trait,
    rows,
    same_as,
    uncounted,
    wrappers,
)
from graphtool.ir.dialects.formulas import elementwise, only_moves, transcendental

CUSTOM_CALL = "custom_call"

OPS: Table = {
    **common.OPS,
    **same_as(
        common.OPS,
        """broadcast=dynamic_broadcast_in_dim conv=convolution cos=cosine div=divide exp=exponential
        expm1=exponential_minus_one log1p=log_plus_one max=maximum min=minimum mul=multiply neg=negate
        optimization_barrier=opt_barrier pow=power rem=remainder reshape=dynamic_reshape sin=sine sub=subtract
        top_k=topk""",
    ),
    **rows("compare", Kind.ELEMENTWISE, elementwise, telling=("direction", "comparison_direction")),
    **rows("count_leading_zeros popcnt round_nearest_afz round_nearest_even", Kind.ELEMENTWISE, elementwise),
    **rows(
        """broadcast_add broadcast_and broadcast_compare broadcast_complex broadcast_divide broadcast_maximum
        broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_remainder broadcast_select
        broadcast_shift_left broadcast_shift_right_arithmetic broadcast_shift_right_logical broadcast_subtract
        broadcast_xor is_inf is_neg_inf is_pos_inf next_after stochastic_convert uniform_dequantize uniform_quantize""",
        Kind.OTHER,
        elementwise,
    ),
    **rows(
        "_asin_acos_kernel broadcast_atan2 broadcast_polygamma broadcast_power broadcast_zeta",
        Kind.OTHER,
        transcendental,
    ),
    **rows("bitcast", Kind.LAYOUT, traits=Trait.VIEW | Trait.PASSES_ON),
    **rows("get_tuple_element tuple", Kind.LAYOUT, traits=Trait.VIEW),
    **rows("dynamic_gather dynamic_pad real_dynamic_slice", Kind.INDEXING, only_moves),
    **rows("all_reduce collective_reduce cross_replica_sum", Kind.COLLECTIVE, formulas.summing_collective),
    **rows("collective_broadcast collective_permute", Kind.COLLECTIVE, only_moves),
    **rows("recv send", Kind.COLLECTIVE, only_moves, Trait.HAS_EFFECT),
    **rows("partition_id replica_id", Kind.COLLECTIVE, traits=Trait.FREE),
    **rows("rng", Kind.RANDOM, transcendental, Trait.HAS_EFFECT),
    **wrappers("case conditional if", "branch", Kind.CONTROL),
    **wrappers("fusion", "fusion"),
    **wrappers("async", "async region"),
    **wrappers("manual_computation named_computation", "call"),
    **rows("constant", Kind.CONSTANT, traits=Trait.FREE),
    **rows("dynamic_iota", Kind.CONSTANT, only_moves),
    **rows("map", Kind.OTHER, lambda op: op.applied(op.size)),
    **rows(
        "add_dependency data_flow_edge domain func_data_flow_edge propagation_barrier", Kind.OTHER, traits=Trait.VIEW
    ),
    **rows("mesh parameter return sharding_group", Kind.OTHER, traits=Trait.FREE),
    **rows("constant_like replicated_to_unreduced sharded_to_unreduced shuffle", Kind.OTHER, only_moves),
    **rows("all_slice torch_index_select", Kind.OTHER, only_moves, Trait.PICKS),
    **rows("get_dimension_size set_dimension_size", Kind.OTHER, only_moves),
    **rows("infeed outfeed rng_get_and_update_state", Kind.OTHER, only_moves, Trait.HAS_EFFECT),
    **uncounted("dynamic_conv", "its padding is not known until it runs", Kind.CONTRACTION),
    **uncounted("batch_norm_grad batch_norm_inference batch_norm_training", common.EXPANDED, Kind.REDUCTION),
    **uncounted("einsum unary_einsum", common.EXPANDED),
    **uncounted(CUSTOM_CALL, "it runs code that is not in the graph"),
}


def _gemm(op: Operation) -> Cost:
    if attributes.contracted_axes(op.attributes) is None:
        raise ValueError("the backend config does not name the axes")
    return formulas.dot(op)


def _input_gradient(op: Operation) -> Cost:
    """cuDNN's gradients carry the window of the forward convolution, and make the same products."""
    output, kernel = op.operands[:2]
    return Cost(2 * windows.convolution_products(op.attributes, op.results[0], kernel, output))


def _filter_gradient(op: Operation) -> Cost:
    input_, output = op.operands[:2]
    return Cost(2 * windows.convolution_products(op.attributes, input_, op.results[0], output))


def _counted(cost: CostRule | None, traits: Trait = Trait.NONE) -> Facts:
    return Facts(CUSTOM_CALL, cost=cost, traits=int(traits))


# The first pattern that matches the whole target counts.
_TARGETS = {
    r"CustomSPMDPartitioning|xla\.sdy\.ManualComputation": Facts(CUSTOM_CALL, runs=("helper",)),
    r"Sharding|SPMD\w+Shape|LayoutConstraint|annotate_device_placement|xla\.sdy\..*": _counted(None, Trait.VIEW),
    r"MoveTo\w+|Pin|Unpin|AssumeGatherIndicesInBound|GatherScatterIndicesBitpacked": _counted(None, Trait.VIEW),
    r"AllocateBuffer|CreateBuffer|AsyncCollective(Start|Done)|__nop|shape_assertion": _counted(None, Trait.FREE),
    r"ConcatBitcast": _counted(None, Trait.FREE | Trait.JOINS),
    r"X64(Split\w+|Combine)|PadToStatic|SliceToDynamic|(Approx)?TopK|mhlo\.topk": _counted(only_moves),
    r"mhlo\.(erf|tan)": _counted(transcendental),
    r"(cu|cuda|hip|rocm)_threefry2x32(_ffi)?": _counted(formulas.threefry),
    r"__cublas\$(gemm|lt\$matmul(\$f8|\$mx)?)": _counted(_gemm, Trait.WORKSPACE),
    r"__cudnn\$conv(Forward|ForwardGraph|BiasActivationForward)": _counted(formulas.convolution, Trait.WORKSPACE),
    r"__cudnn\$convBackwardInput": _counted(_input_gradient, Trait.WORKSPACE),
    r"__cudnn\$convBackwardFilter": _counted(_filter_gradient, Trait.WORKSPACE),
    r"__cublas\$triangularSolve|(lapack|blas)_[sdcz]trsm_ffi": _counted(formulas.triangular_solve, Trait.WORKSPACE),
    r"__cusolver\$cholesky|(lapack_[sdcz]|cusolver_|hipsolver_)potrf_ffi": _counted(formulas.cholesky),
    r"__cub\$DeviceRadixSort": _counted(formulas.sort, Trait.WORKSPACE),
    r"__(cublas|cudnn)\$.*": OPS[CUSTOM_CALL]._replace(traits=int(Trait.WORKSPACE)),
    r"tpu_custom_call": common.KERNEL._replace(name=CUSTOM_CALL),
}
_TARGET_KINDS = {
    Kind.CONTRACTION: ("gemm", "matmul", "conv", "fmha", "attn", "lapack", "solver"),
    Kind.REDUCTION: ("topk", "sort"),
    Kind.LAYOUT: ("sharding", "spmd", "layoutconstraint"),
}


def custom_call(target: str) -> Facts:
    """A custom call is what its target says it is."""
    kinds = (kind for kind, words in _TARGET_KINDS.items() if any(word in target.lower() for word in words))
    known = (facts for pattern, facts in _TARGETS.items() if re.fullmatch(pattern, target))
    return next(known, OPS[CUSTOM_CALL])._replace(kind=next(kinds, Kind.OTHER))
