"""The rules for ops that XLA's analysis cannot count, held against ordinary ops that do the same work."""

import json
from functools import partial

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.scheduling_groups import xla_metadata_call

from graphtool.analyses.stats import Stats
from graphtool.compare.recorded import as_both_recorded
from graphtool.exporters.files.migration import migrated
from graphtool.ir import lookup
from graphtool.ir.dialects.attributes import DECLARED_COST
from graphtool.renderers.reports.stats import stats_text
from tests.helpers.costs import lowered_for, of_compiled, ours, xla
from tests.helpers.support import STAGES, f32, i32, nodes, parsed

X = f32(128, 128)


def for_a_tpu(function, *arguments):
    """As StableHLO and as HLO."""
    lowered = lowered_for("tpu", function, *arguments)
    return [parsed(lowered.as_text(dialect)) for dialect in ("stablehlo", "hlo")]


def ragged_gradient(which):
    return lambda x, w, sizes, g: jax.vjp(partial(lax.ragged_dot, group_sizes=sizes), x, w)[1](g)[which]


@pytest.mark.parametrize(
    "function",
    [lambda x, w, sizes, _: lax.ragged_dot(x, w, sizes), ragged_gradient(0), ragged_gradient(1)],
    ids=["forward", "rows' gradient", "weights' gradient"],
)
def test_a_ragged_dot_meets_each_row_once(function):
    arguments = f32(32, 16), f32(4, 16, 8), i32(4), f32(32, 8)
    wanted = xla(jnp.dot, f32(32, 16), f32(16, 8))[0]
    for stats in (ours(function, *arguments), *map(Stats, for_a_tpu(function, *arguments))):
        assert (stats.flops, stats.total.unknown) == (wanted, set()), stats.module.dialect


def kernel_call(estimate):
    def kernel(x, out):
        value = x[...]
        for step in range(60):
            value = value * step + 1
        out[...] = value

    return pl.pallas_call(kernel, out_shape=X, cost_estimate=estimate)


def test_a_kernel_costs_what_it_declares():
    function = kernel_call(pl.CostEstimate(flops=1234, transcendentals=56, bytes_accessed=789))
    for stats in (ours(function, X), *map(Stats, for_a_tpu(function, X))):
        assert stats.total == (1234, 56, 789, set()), stats.module.dialect


def test_a_compiled_kernels_estimate_leaves_out_zeros():
    config = json.dumps({"custom_call_config": {"body": "A" * 3000, "cost_estimate": {"flops": "77"}}})
    entry = f'ROOT k = f32[8] custom-call(), custom_call_target="tpu_custom_call", backend_config={config}'
    assert of_compiled(entry).total == (77, 0, 0, set())


def test_a_kernel_that_declares_nothing_is_unknown_and_says_why():
    for stats in (ours(kernel_call(None), X), *map(Stats, for_a_tpu(kernel_call(None), X))):
        assert stats.flops is None
        assert "it has no cost_estimate" in stats_text(stats, ".")


def test_version_1_did_not_record_an_estimate():
    for module in for_a_tpu(kernel_call(pl.CostEstimate(flops=1, transcendentals=2, bytes_accessed=3)), X):
        reduced, _ = as_both_recorded(module, migrated(module._replace(version=1)))
        has_it = [any(lookup(node.attributes, DECLARED_COST) for node in nodes(each)) for each in (module, reduced)]
        assert has_it == [True, False]


def square(x):
    return x @ x


def partitioned(x):
    function = custom_partitioning(square)
    function.def_partition(lambda *_: None, sharding_rule="i j -> i j")
    return function(x)


def rematerialised(x):
    function = jax.custom_vjp(square)
    function.defvjp(lambda x: (square(x), None), lambda _, g: (g,), optimize_remat=True)
    return jax.vjp(function, x)[0]


WRAPPED = {
    "composite": lax.composite(square, "my.square"),
    "metadata": xla_metadata_call(square, tag="a"),
    "linear_call": lambda x: jax.custom_derivatives.linear_call(jnp.dot, jnp.dot, x, x),
    "custom_partitioning": partitioned,
    "remat_opt": rematerialised,
}


@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_wrapper_costs_its_program(name, stage):
    stats = ours(WRAPPED[name], X, stage=stage)
    assert (stats.flops, stats.total.unknown) == (xla(square, X)[0], set())
    assert stats.peak_bytes == 2 * 128 * 128 * 4


def custom_call(target, result, *operands, rest=""):
    parameters = [f"p{number} = {each} parameter({number})" for number, each in enumerate(operands)]
    names = ", ".join(f"p{number}" for number in range(len(operands)))
    call = f'ROOT c = {result} custom-call({names}), custom_call_target="{target}"{rest}'
    return of_compiled("\n".join([*parameters, call]))


GEMM = ', backend_config={"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["0"]}}}'


@pytest.mark.parametrize("target", ["__cublas$gemm", "__cublas$lt$matmul", "__cublas$lt$matmul$f8"])
def test_a_gpus_matmul_does_not_move_its_workspace(target):
    stats = custom_call(target, "(f32[3,7], s8[9000])", "f32[5,3]", "f32[5,7]", rest=GEMM)
    assert list(stats.total[:3]) == xla(
        lambda a, b: lax.dot_general(a, b, (((0,), (0,)), ((), ()))), f32(5, 3), f32(5, 7)
    )
    assert stats.largest[0].type == "f32[3,7]"
    assert stats.peak_bytes == stats.input_bytes + 3 * 7 * 4 + 9000


@pytest.mark.parametrize(("target", "rest"), [("__cublas$lt$groupedMatmul", GEMM), ("__cublas$gemm", "")])
def test_other_calls_of_cublas_are_not_taken_for_a_matmul(target, rest):
    assert custom_call(target, "(f32[3,7], s8[9])", "f32[5,3]", "f32[5,7]", rest=rest).total.unknown == {target}


IMAGE, FILTER, FEATURES = "f32[2,9,9,4]", "f32[3,3,2,6]", "f32[2,5,5,6]"


@pytest.mark.parametrize(
    ("target", "result", "operands"),
    [
        ("Forward", FEATURES, [IMAGE, FILTER]),
        ("ForwardGraph", FEATURES, [IMAGE, FILTER, "f32[]"]),
        ("BiasActivationForward", FEATURES, [IMAGE, FILTER, "f32[6]"]),
        ("BackwardInput", IMAGE, [FEATURES, FILTER]),
        ("BackwardFilter", FILTER, [IMAGE, FEATURES]),
    ],
)
def test_cudnns_convolutions(target, result, operands):
    forward = partial(
        lax.conv_general_dilated,
        window_strides=(2, 2),
        padding="SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=2,
    )
    arguments = f32(2, 9, 9, 4), f32(3, 3, 2, 6)
    if target.startswith("Backward"):
        which = ["BackwardInput", "BackwardFilter"].index(target)
        wanted = xla(lambda x, w, g: jax.vjp(forward, x, w)[1](g)[which], *arguments, f32(2, 5, 5, 6))[0]
    else:
        wanted = xla(forward, *arguments)[0]
    window = ", window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=b01f_01io->b01f, feature_group_count=2"
    assert custom_call(f"__cudnn$conv{target}", f"({result}, u8[64])", *operands, rest=window).flops == wanted


@pytest.mark.parametrize(
    ("target", "result", "operands", "moved", "held"),
    [
        ("ConcatBitcast", "f32[8]", ["f32[4]", "f32[4]"], 0, 32),
        ("AllocateBuffer", "f32[8]", [], 0, 32),
        ("AssumeGatherIndicesInBound", "s32[8]", ["s32[8]"], 0, 0),
        ("GatherScatterIndicesBitpacked", "s32[8]", ["s32[8]"], 0, 0),
        ("X64SplitLow", "u32[8]", ["u64[8]"], 96, 32),
        ("X64Combine", "u64[8]", ["u32[8]", "u32[8]"], 128, 64),
        ("SliceToDynamic", "f32[<=8]", ["f32[8]", "s32[]"], 68, 32),
    ],
)
def test_a_tpus_bookkeeping(target, result, operands, moved, held):
    stats = custom_call(target, result, *operands)
    assert (stats.total, stats.memory.estimate.made.size) == ((0, 0, moved, set()), held)


def test_a_gpus_random_bits_cost_as_jaxs():
    stats = custom_call("cu_threefry2x32_ffi", "(u32[5000], u32[5000])", *["u32[5000]"] * 4)
    assert stats.flops == ours(lambda key: jax.random.bits(key, (5000,)), jax.eval_shape(jax.random.key, 0)).flops


@pytest.mark.parametrize("stage", STAGES)
def test_lapack_costs_as_the_op_that_it_stands_for(stage):
    def function(a, b):
        return jax.scipy.linalg.cho_solve((lax.linalg.cholesky(a), True), b)

    stats = ours(function, f32(300, 300), f32(300, 40), stage=stage)
    assert not stats.total.unknown
    assert stats.flops == pytest.approx(xla(function, f32(300, 300), f32(300, 40), platform="tpu")[0], rel=0.05)
