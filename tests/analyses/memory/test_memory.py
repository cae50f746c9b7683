"""The peak, held against XLA's buffer assignment and against sums by hand."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.experimental import pallas as pl

from graphtool.analyses.stats import Stats
from tests.helpers.costs import of_compiled, ours
from tests.helpers.support import STAGES, exported, f32, i32

X = f32(256, 256)


def scattered(x, i):
    return jnp.sin(x).at[i].add(1.0).at[i + 1].mul(2.0)


def filled(x):
    return lax.fori_loop(0, 9, lambda i, rows: rows.at[i].set(rows[i + 1] * 2), x)


def powers(x):
    return lax.fori_loop(0, 9, lambda _, c: c @ c, jnp.sin(x))


def residuals(weights, x):
    return jax.grad(lambda w: lax.scan(lambda c, each: (jnp.sin(c @ each), None), x, w)[0].sum())(weights)


def dead_carry(x):
    return lax.scan(lambda c, _: ((c[0] + x[0], c[1] @ c[1]), c[1]), (x[0], x), None, length=10)[0][0]


def dead_result(p, x):
    return lax.cond(p > 0, lambda: (x.sum(), jnp.tile(x, 9)), lambda: (x.max(), jnp.tile(-x, 9)))[0]


def updated_in_a_branch(p, x):
    return lax.cond(p > 0, lambda y: y.at[0].set(1.0), lambda y: y, x @ x)


def updated_and_kept(x, i):
    y = x @ x
    return jax.jit(lambda v: v.at[i].set(1.0))(y), y


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (scattered, [X, i32(3)]),
        (filled, [X]),
        (powers, [X]),
        (residuals, [f32(32, 32, 32), f32(1024, 32)]),
        (dead_result, [f32(), X]),
        (updated_in_a_branch, [f32(), X]),
        (updated_and_kept, [X, i32()]),
    ],
)
def test_the_peak_is_xlas_at_every_stage(function, arguments):
    compiled = exported(function, *arguments, stage="optimized")
    peaks = [
        *(ours(function, *arguments, stage=stage).peak_bytes for stage in STAGES[:3]),
        Stats(compiled.module).memory.estimate.bytes,
    ]
    assert peaks == pytest.approx([compiled.module.report.figures["peak_bytes"]] * 4, rel=0.05)


@pytest.mark.parametrize("stage", STAGES)
def test_a_dead_carry_takes_no_memory(stage):
    assert ours(dead_carry, X, stage=stage).memory.estimate.made.size < 256 * 256 * 4 / 10


def test_an_input_is_not_overwritten():
    assert ours(jax.jit(lambda x, i: x.at[i].set(1.0).sum()), X, i32()).memory.estimate.made.size >= 256 * 256 * 4


def test_a_kernel_writes_over_the_operand_that_it_names():
    def peak(aliases):
        call = pl.pallas_call(lambda _, __: None, out_shape=X, input_output_aliases=aliases)
        return ours(lambda x: call(jnp.sin(x)), X).memory.estimate.made.size

    assert (peak({}), peak({0: 0})) == (2 * 256 * 256 * 4, 256 * 256 * 4)


# Each waits for an op on `a`, which is 4,000 bytes.
ASYNCHRONOUS = {
    "s = (f32[1000], f32[1000], u32[]) copy-start(a)\n d = f32[1000] copy-done(s)": 4004,
    "s = (f32[1000], f32[4000]) all-gather-start(a), dimensions={0}\n d = f32[4000] all-gather-done(s)": 16000,
    "s = f32[1000] all-reduce-start(a), to_apply=add\n d = f32[1000] all-reduce-done(s)": 4000,
    "s = ((f32[1000]), f32[10], s32[]) slice-start(a), slice={[0:10]}\n d = f32[10] slice-done(s)": 44,
}
ADD = "add { x = f32[] parameter(0)\n y = f32[] parameter(1)\n ROOT z = f32[] add(x, y) }"


@pytest.mark.parametrize(("pair", "state"), ASYNCHRONOUS.items())
def test_an_asynchronous_op_holds_its_operand_until_it_is_done(pair, state):
    start, done = pair.split("\n")
    between = "b = f32[9000] iota(), iota_dimension=0\n c = f32[1] slice(b), slice={[0:1]}"
    result = done.split()[2]
    entry = (
        f"a = f32[1000] iota(), iota_dimension=0\n{start}\n{between}\n{done}\nROOT t = ({result}, f32[1]) tuple(d, c)"
    )
    assert of_compiled(entry, ADD).memory.estimate.made.size == 4000 + state + 36004


def test_after_a_copy_only_the_copy_is_kept():
    stats = of_compiled("""a = f32[1000] iota(), iota_dimension=0
        s = (f32[1000], f32[1000], u32[]) copy-start(a)
        d = f32[1000] copy-done(s)
        ROOT b = f32[9,1000] broadcast(d), dimensions={1}""")
    assert stats.memory.estimate.made.size == 4000 + 36000


def test_a_workspace_is_free_once_its_op_has_run():
    stats = of_compiled("""g = (f32[10], s8[5000]) custom-call(), custom_call_target="f"
        b = f32[1000] iota(), iota_dimension=0
        r = f32[10] get-tuple-element(g), index=0
        ROOT t = (f32[10], f32[1000]) tuple(r, b)""")
    assert stats.memory.estimate.made.size == 5040


def test_a_call_writes_over_the_operand_that_it_names():
    stats = of_compiled("""a = f32[1000] iota(), iota_dimension=0
        ROOT c = (f32[10], f32[1000]) custom-call(a), custom_call_target="f",
            output_to_operand_aliasing={{1}: (0, {})}""")
    assert stats.memory.estimate.made.size == 4040
