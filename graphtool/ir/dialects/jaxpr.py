"""JAX's primitives."""

from graphtool.ir.dialects import common, formulas
from graphtool.ir.dialects.facts import Cost, Facts, Kind, Operation, Table, Trait, rows, same_as, uncounted, wrappers
from graphtool.ir.dialects.formulas import elementwise, only_moves, transcendental

# What the ops that these lower to add up to.
_ARGMAX_FLOPS, _LOGADDEXP_FLOPS = 9, 8
_AXES = ("axes",)
_DECOMPOSITION = "a library does it, by a method of its own choice"


def _integer_power(op: Operation) -> Cost:
    """By squaring."""
    power = int(op.attribute("y"))
    products = max(0, abs(power).bit_length() + abs(power).bit_count() - 2)
    return Cost(op.size * (products + 1 if power < 0 else products))


def _argmax(op: Operation) -> Cost:
    return Cost(_ARGMAX_FLOPS * max(0, op.operand_size() - op.size))


def _running_total(op: Operation) -> Cost:
    return Cost(op.size - op.size // max(1, op.results[0][int(op.attribute("axis"))]))


def _running_log_sum(op: Operation) -> Cost:
    steps = _running_total(op).flops
    return Cost(_LOGADDEXP_FLOPS * steps, 2 * steps)


def _polynomial(op: Operation) -> Cost:
    """By Horner's rule. The coefficients follow the variable."""
    return Cost(2 * op.size * max(0, len(op.operands) - 2))


def _scaled_matmul(op: Operation) -> Cost:
    return Cost(2 * op.size * op.operands[0][-1])


OPS: Table = {
    **common.OPS,
    **same_as(
        common.OPS,
        """add=add_any bitcast_convert=bitcast_convert_type broadcast=broadcast_in_dim conv=conv_general_dilated
        convert=convert_element_type dot=dot_general select=select_n""",
    ),
    **rows("eq ne", Kind.ELEMENTWISE, elementwise, Trait.COMMUTES),
    **rows("ge gt le lt", Kind.ELEMENTWISE, elementwise),
    **rows("integer_pow", Kind.ELEMENTWISE, _integer_power, telling=("y",)),
    **rows("eq_to le_to lt_to reciprocal", Kind.OTHER, elementwise),
    **rows("fmuladd", Kind.OTHER, formulas.per_element(2)),
    **rows("one_minus_square", Kind.OTHER, formulas.per_element(3)),
    **rows("polynomial", Kind.OTHER, _polynomial),
    **rows(
        """acospi asinpi atan2pi atanpi cospi exp2m1 igamma_grad_a log2p1 random_gamma_grad regularized_incomplete_beta
        rng_uniform sinpi tanpi""",
        Kind.OTHER,
        transcendental,
    ),
    **rows("ragged_dot_general", Kind.CONTRACTION, formulas.ragged_dot),
    **rows("dot_general_ext", Kind.OTHER, formulas.dot),
    **rows("scaled_matmul scaled_matmul_wrapper", Kind.OTHER, _scaled_matmul),
    **rows(
        "reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum reduce_xor",
        Kind.REDUCTION,
        formulas.reduction,
        telling=_AXES,
    ),
    **rows("argmax argmin", Kind.REDUCTION, _argmax, telling=_AXES),
    **rows("reduce_window_max reduce_window_min reduce_window_sum", Kind.REDUCTION, formulas.windowed_reduction),
    **rows("cummax cummin cumprod cumsum", Kind.REDUCTION, _running_total),
    **rows("select_and_scatter_add", Kind.REDUCTION, lambda op: formulas.select_and_scatter(op, source=0)),
    **rows("cumlogsumexp", Kind.REDUCTION, _running_log_sum),
    **rows("select_and_gather_add", Kind.REDUCTION, formulas.windowed_reduction),
    **rows("approx_top_k", Kind.REDUCTION, only_moves),
    **rows("expand_dims squeeze", Kind.LAYOUT, only_moves, Trait.ALIASES),
    **rows("name random_unwrap random_wrap stop_gradient", Kind.LAYOUT, traits=Trait.VIEW),
    **rows("pvary", Kind.LAYOUT, traits=Trait.VIEW, telling=_AXES),
    **rows("rev split stack tile unstack", Kind.INDEXING, only_moves),
    **rows(
        "scatter_add scatter_max scatter_min scatter_mul scatter_sub",
        Kind.INDEXING,
        formulas.combining_scatter,
        Trait.SCATTERS,
    ),
    **rows("pmax pmin psum psum_invariant", Kind.COLLECTIVE, formulas.summing_collective, telling=_AXES),
    **rows("pxor unreduced_pmax unreduced_pmin unreduced_psum", Kind.COLLECTIVE, formulas.summing_collective),
    **rows(
        """all_gather_invariant all_gather_reduced pbroadcast pbroadcast_dynamic pmax_scatter pmin_scatter ppermute
        precv psend unreduced_reduce_scatter""",
        Kind.COLLECTIVE,
        only_moves,
    ),
    **rows("axis_index", Kind.COLLECTIVE, traits=Trait.FREE),
    **rows("random_bits random_fold_in random_split threefry2x32", Kind.RANDOM, formulas.threefry),
    **rows("random_seed", Kind.RANDOM, only_moves),
    **wrappers("cond", "branch", Kind.CONTROL),
    # XLA has an op of this name too, whose callee is no loop's body.
    "scan": Facts("scan", Kind.CONTROL, runs=("body",), why_uncounted=common.EXPANDED),
    **wrappers(
        """checkpoint closed_call compute_on core_call custom_jvp_call custom_vjp_call custom_vmap_call eval_jaxpr jit
        pjit remat2 remat3 run_state shard_map xla_pmap""",
        "call",
    ),
    **wrappers("cudnn_fusion xla_metadata_call", "program"),
    **wrappers("custom_partitioning", "call_program"),
    **wrappers("custom_linear_solve", "solve"),
    **wrappers("linear_call", "callee"),
    **wrappers("remat_opt", "fwd"),
    **{name: common.KERNEL._replace(name=name) for name in ("core_map", "mpmd_map", "pallas_call")},
    **rows("empty empty2", Kind.CONSTANT, traits=Trait.FREE),
    **rows("get", Kind.OTHER, only_moves, Trait.PICKS),
    **rows("swap", Kind.OTHER, only_moves, Trait.UPDATES),
    **rows("addupdate", Kind.OTHER, lambda op: Cost(op.operand_size(1)), Trait.UPDATES),
    **rows("debug_print", Kind.OTHER, only_moves, telling=("fmt",)),
    **rows("debug_callback device_put dim_as_value freeze new_ref raise_if random_clone", Kind.OTHER, only_moves),
    **rows("broadcast_to check iota_2x32_shape lu_pivots_to_permutation relayout zeros_like", Kind.OTHER, only_moves),
    **rows("dynamic_update_slice_async", Kind.OTHER, only_moves, Trait.UPDATES),
    **rows(
        """accum_grad_in_ref from_edtype layout_constraint multiple_of pin preduced reduced_vary_cast
        reduced_vary_cast_p stage to_edtype unpin vary_unreduced_cast vary_unreduced_cast_p with_memory_space_constraint
        xla_metadata_value""",
        Kind.OTHER,
        traits=Trait.VIEW,
    ),
    **rows(
        "create_linear dce_sink dimension_size empty_ref free_ref inspect_sharding platform_index shape_assertion tie",
        Kind.OTHER,
        traits=Trait.FREE,
    ),
    **uncounted("eig eigh geqrf householder_product lu qr svd tridiagonal_solve", _DECOMPOSITION, Kind.CONTRACTION),
    **uncounted("cholesky_update geqp3 hessenberg ormqr schur symmetric_product tridiagonal", _DECOMPOSITION),
    **uncounted("random_gamma", "it draws until it accepts", Kind.RANDOM),
    **uncounted("random_poisson", "it draws until it accepts"),
    **uncounted("philox2x32 philox4x32 raw_bits threefry4x32", "its generator's work shows at a later --stage"),
    **uncounted(
        """dot_product_attention_bwd dot_product_attention_bwd_wrapper dot_product_attention_fp8_bwd
        dot_product_attention_fp8_bwd_wrapper dot_product_attention_fp8_fwd dot_product_attention_fp8_fwd_wrapper
        dot_product_attention_fwd dot_product_attention_fwd_wrapper""",
        "cuDNN skips what the mask hides",
    ),
    **uncounted("ffi_call io_callback pure_callback", "it runs code that is not in the graph"),
    **uncounted(
        """box_get box_set call_exported call_hi_primitive call_hi_primitive_linearized log_extend log_read new_box
        new_log""",
        "its ops show at a later --stage",
    ),
    **uncounted("custom_jvp_call_jaxpr custom_lin unreachable", "it stands in for a derivative, and cannot run"),
    **uncounted(
        """delay get_global jaxpr_call masked_load masked_swap num_programs program_id run_scoped semaphore_read
        semaphore_signal semaphore_wait""",
        "it is a part of a kernel, which counts as a whole",
    ),
}
