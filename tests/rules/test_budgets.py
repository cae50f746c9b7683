"""A budget passes only where the graph shows that it holds."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from graphtool.rules.budgets import Budget, breaches
from tests.helpers.support import STAGES, f32, traced


def mesh():
    return jax.make_mesh((4,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))


def by_hand(collective):
    return jax.jit(jax.shard_map(collective, mesh=mesh(), in_specs=jax.P("d"), out_specs=jax.P("d"), check_vma=False))


def by_xla(x):
    x = lax.with_sharding_constraint(x, jax.NamedSharding(mesh(), jax.P("d")))
    return lax.with_sharding_constraint(x @ x.T, jax.NamedSharding(mesh(), jax.P()))


def problems(module, **limits):
    return [each.problem for each in breaches(module, Budget(**limits))]


COLLECTIVES = {
    "all-gather all_gather All-Gather all-* *gather*": lambda x: lax.all_gather(x, "d"),
    "all-reduce all_reduce psum pmean all-*": lambda x: lax.psum(x, "d"),
    "all-reduce pmax": lambda x: lax.pmax(x, "d"),
    "reduce-scatter psum_scatter": lambda x: lax.psum_scatter(x, "d", tiled=True),
    "collective-permute ppermute": lambda x: lax.ppermute(x, "d", [(0, 1)]),
    "all-to-all all_to_all": lambda x: lax.all_to_all(x, "d", 0, 0, tiled=True),
}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("names", COLLECTIVES)
def test_a_collective_is_found_by_any_of_its_names(names, stage):
    module = traced(by_hand(COLLECTIVES[names]), f32(16, 4), stage=stage)
    for name in names.split():
        assert problems(module, forbid=(name,)) == [f"forbid has {name}, and the graph uses it"]


@pytest.mark.parametrize("stage", ["jaxpr", "stablehlo", "optimized"])
def test_code_that_calls_all_its_collectives_can_be_checked_early(stage):
    module = traced(by_hand(lambda x: lax.psum(x, "d")), f32(16, 4), stage=stage)
    assert not problems(module, forbid=("all-gather", "ppermute"), max_collective_bytes=64)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("limit", [{"max_collective_bytes": 0}, {"forbid": ("all-gather",)}])
def test_collectives_that_xla_adds_never_pass(stage, limit):
    sharded = jax.ShapeDtypeStruct((8, 8), "float32", sharding=jax.NamedSharding(mesh(), jax.P("d")))
    for module in (traced(by_xla, f32(8, 8), stage=stage), traced(lambda x: x @ x, sharded, stage=stage)):
        (problem,) = problems(module, **limit)
        assert ('set stage = "optimized"' in problem) == (stage != "optimized")
    assert not problems(traced(lambda x: x @ x, f32(8, 8), stage=stage), **limit)


def busy(x):
    x = lax.scan(lambda carry, row: (carry * row, None), x[0], x)[0]
    return lax.cond(x[0] > 0, jnp.exp, lambda x: jax.pure_callback(abs, x, x), x)


@pytest.mark.parametrize("stage", STAGES[:3])
def test_other_ops_are_found_by_another_stages_name(stage):
    module = traced(busy, f32(3, 2), stage=stage)
    for name in ("multiply", "mul", "exponential", "scan", "cond", "conditional", "pure_callback", "*callback*"):
        assert problems(module, forbid=(name,)) == [f"forbid has {name}, and the graph uses it"]
    assert not problems(module, forbid=("sine", "sin", "dot_general", "convolution", "f64", "my_kernel"))


@pytest.mark.parametrize(
    "stage, name, reason",
    [
        ("jaxpr", "fusion", "no op of a jaxpr"),
        ("jaxpr", "__cublas$gemm", "no op of a jaxpr"),
        ("hlo", "cumsum", 'set stage = "jaxpr"'),
        ("jaxpr", "allgather", "did you mean all_gather"),
        ("hlo", "transpoze", "did you mean transpose"),
    ],
)
def test_a_name_that_could_never_match_fails(stage, name, reason):
    (problem,) = problems(traced(jnp.cumsum, f32(3), stage=stage), forbid=(name,))
    assert reason in problem
