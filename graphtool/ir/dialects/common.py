"""The ops that jaxpr, StableHLO and HLO share, under their common names.

An op's kind is in stored JSON, so one that a release called `OTHER` stays so when it gets a cost rule.
"""

from graphtool.ir.dialects import formulas
from graphtool.ir.dialects.facts import Facts, Kind, Table, Trait, rows, wrappers
from graphtool.ir.dialects.formulas import elementwise, only_moves, transcendental

EXPANDED = "XLA counts it only once it has expanded it"
KERNEL = Facts("kernel", cost=formulas.declared, traits=int(Trait.DECLARES), why_uncounted="it has no cost_estimate")

OPS: Table = {
    **rows("add and max min mul or xor", Kind.ELEMENTWISE, elementwise, Trait.COMMUTES),
    **rows(
        """abs ceil clamp clz complex conj div floor imag is_finite neg nextafter not population_count real rem round
        select shift_left shift_right_arithmetic shift_right_logical sign square sub""",
        Kind.ELEMENTWISE,
        elementwise,
    ),
    **rows(
        """acos acosh asin asinh atan atan2 atanh bessel_i0e bessel_i1e cbrt cos cosh digamma erf erf_inv erfc exp exp2
        expm1 igamma igammac lgamma log log1p pow rsqrt sin sinh sqrt tan tanh""",
        Kind.ELEMENTWISE,
        transcendental,
    ),
    **rows("log2 polygamma zeta", Kind.OTHER, transcendental),
    **rows("mulhi", Kind.OTHER, elementwise),
    **rows("fma", Kind.OTHER, formulas.per_element(2)),
    **rows("logistic", Kind.ELEMENTWISE, formulas.logistic),
    **rows("dot scaled_dot", Kind.CONTRACTION, formulas.dot),
    **rows("conv", Kind.CONTRACTION, formulas.convolution),
    **rows("cholesky", Kind.CONTRACTION, formulas.cholesky),
    **rows("triangular_solve", Kind.CONTRACTION, formulas.triangular_solve),
    **rows("fft", Kind.CONTRACTION, formulas.fft),
    **rows("ragged_dot", Kind.CONTRACTION, formulas.ragged_dot),
    **rows("reduce", Kind.REDUCTION, formulas.reduction, telling=("dimensions",)),
    **rows("reduce_window", Kind.REDUCTION, formulas.windowed_reduction),
    **rows("select_and_scatter", Kind.REDUCTION, lambda op: formulas.select_and_scatter(op, source=1)),
    **rows("sort", Kind.REDUCTION, formulas.sort),
    **rows("top_k", Kind.REDUCTION, only_moves),
    **rows("broadcast", Kind.LAYOUT, only_moves),
    **rows("transpose", Kind.LAYOUT, only_moves, telling=("permutation", "dimensions")),
    **rows("reshape", Kind.LAYOUT, only_moves, Trait.ALIASES | Trait.PASSES_ON),
    **rows("copy", Kind.LAYOUT, only_moves, Trait.PASSES_ON),
    **rows("convert bitcast_convert reduce_precision", Kind.LAYOUT, elementwise),
    **rows("optimization_barrier sharding_constraint", Kind.LAYOUT, traits=Trait.VIEW),
    **rows("concatenate pad reverse", Kind.INDEXING, only_moves),
    **rows("slice dynamic_slice gather", Kind.INDEXING, only_moves, Trait.PICKS),
    **rows("dynamic_update_slice", Kind.INDEXING, only_moves, Trait.UPDATES),
    **rows("scatter", Kind.INDEXING, formulas.scatter, Trait.SCATTERS),
    **rows("all_gather all_to_all ragged_all_to_all reduce_scatter", Kind.COLLECTIVE, only_moves),
    **rows("rng_bit_generator", Kind.RANDOM, transcendental),
    **wrappers("while", "condition body", Kind.CONTROL),
    **wrappers("call", "call"),
    **rows("iota", Kind.CONSTANT, only_moves),
    **wrappers("composite", "call call_program program", telling=("name",)),
    **rows("reshard", Kind.OTHER, only_moves),
    **rows("after_all create_token", Kind.OTHER, traits=Trait.FREE),
}
