"""Liveness, held against JAX's own dead code elimination."""

import collections

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.extend.core import subjaxprs
from jax.interpreters.partial_eval import dce_jaxpr

from graphtool.program.program import Program
from tests.helpers.support import STAGES, f32, labels, parsed, traced, viewed
from tests.programs.hlo_texts import chain_of_calls


def live_ops(invocation):
    counts = collections.Counter()
    for node in invocation.usage.nodes:
        counts[node.op.rpartition(".")[2]] += 1
        for call in node.calls:
            counts += live_ops(invocation.enter(node, call))
    return counts


def jax_ops(jaxpr):
    counts = collections.Counter(equation.primitive.name for equation in jaxpr.eqns)
    return sum(map(jax_ops, subjaxprs(jaxpr)), counts)


def shifting(x):
    """Each carry feeds the one before it, so one trip does not show that `tan` is needed. `sqrt` feeds only itself."""
    return lax.scan(lambda c, _: ((c[1], c[2], jnp.tan(c[2]), jnp.sqrt(c[3])), None), (x,) * 4, None, 5)[0][0]


def one_result_of_a_branch(x):
    return lax.cond(x[0] > 0, lambda: (jnp.tan(x), jnp.sqrt(x)), lambda: (x, jnp.sqrt(-x)))[0]


@jax.jit
def both(x):
    return jnp.tan(x), jnp.sqrt(x)


def one_result_of_a_call(x):
    return both(x)[0]


def unread_stack(x):
    return lax.scan(lambda c, row: (c + jnp.tan(row), jnp.sqrt(row)), 0.0, x)[0]


PROGRAMS = [shifting, one_result_of_a_branch, one_result_of_a_call, unread_stack]


@pytest.mark.parametrize("function", [*PROGRAMS, lambda x: both(x)[0] + both(x + 1)[1]])
def test_what_is_live_is_what_jax_keeps(function):
    jaxpr = jax.make_jaxpr(function)(f32(3)).jaxpr
    assert live_ops(Program(traced(function, f32(3))).main) == jax_ops(dce_jaxpr(jaxpr, [True])[0])


@pytest.mark.parametrize("function", PROGRAMS)
def test_a_picture_dashes_the_same_ops(function):
    view = viewed(traced(function, f32(3)))
    dead = {label for label, box in zip(labels(view), view.boxes(), strict=True) if box.is_dead}
    assert "sqrt" in dead and "tan" not in dead


def test_one_element_of_a_loops_tuple():
    module = parsed("""HloModule m
    test { s = (s32[], f32[], f32[]) parameter(0)  i = s32[] get-tuple-element(s), index=0
           n = s32[] constant(3)  ROOT go = pred[] compare(i, n), direction=LT }
    body { s = (s32[], f32[], f32[]) parameter(0)  i = s32[] get-tuple-element(s), index=0
           a = f32[] get-tuple-element(s), index=1  b = f32[] get-tuple-element(s), index=2
           j = s32[] negate(i)  c = f32[] sine(a)  d = f32[] sqrt(b)  ROOT t = (s32[], f32[], f32[]) tuple(j, c, d) }
    ENTRY e { i = s32[] parameter(0)  x = f32[] parameter(1)  y = f32[] cosine(x)
              s = (s32[], f32[], f32[]) tuple(i, x, y)  w = (s32[], f32[], f32[]) while(s), condition=test, body=body
              ROOT r = f32[] get-tuple-element(w), index=1 }""")
    assert {"negate", "sine", "sqrt", "cosine"} & set(live_ops(Program(module).main)) == {"negate", "sine"}


@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_loop_that_may_not_run_needs_what_it_starts_with(stage):
    module = traced(
        lambda x: lax.while_loop(lambda c: c[0] < 9, lambda c: (c[0] * 2, c[0]), (x, jnp.tan(x)))[1], f32(), stage=stage
    )
    assert live_ops(Program(module).main)["tan"] == 1


def test_shared_calls_are_not_expanded():
    program = Program(parsed(chain_of_calls(60, 2)))
    assert program.sizes[program.module.entry] > 2**59
    assert len(program.main.usage.nodes) == len(program.module.main.nodes)
