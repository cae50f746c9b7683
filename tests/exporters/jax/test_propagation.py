"""The sharding of each value is the one that JAX reports, at every stage."""

import functools

import jax
import jax.numpy as jnp
import pytest

from graphtool.analyses.sharding.overlay import Shardings
from graphtool.ir.dialects.ops import common_name
from graphtool.program.inline import inline
from graphtool.program.program import Program
from tests.helpers.support import STAGES, f32, traced
from tests.programs import spread


def dims_of(sharding, rank):
    spec = (*sharding.spec, *[None] * (rank - len(sharding.spec)))
    return tuple(each if isinstance(each, tuple) else (each,) if each else () for each in spec)


def shardings_by_op(module):
    program, found = Program(module), {}
    table = program.overlay(Shardings).table
    for op in inline(program.main, False, True).ops:
        if op.node:
            found.setdefault(common_name(op.node.op), []).extend(each for _, each in table.arrays(op.instance))
    return found


@functools.cache
def inspected():
    """Which part of each watched value each device holds."""
    seen = {}

    def watch(name, value):
        def note(sharding):
            seen[name] = value.shape, sharding.devices_indices_map(value.shape)

        jax.debug.inspect_array_sharding(value, callback=note)
        return value

    jax.jit(functools.partial(spread.layered, watch=watch)).lower(*spread.layered_inputs()).compile()
    return seen


@pytest.mark.parametrize("stage", STAGES)
def test_values_are_sharded_as_xla_says(stage):
    module = traced(spread.layered, *spread.layered_inputs(), stage=stage, with_shardings=True)
    found = shardings_by_op(module)
    assert len(inspected()) == 3
    for name, (shape, parts) in inspected().items():
        assert found[name]
        for sharding in found[name]:
            assert spread.on(*(each or None for each in sharding.dims)).devices_indices_map(shape) == parts
    results = jax.jit(spread.layered).lower(*spread.layered_inputs()).compile().output_shardings
    assert [each.dims for _, each in module.report.placement.results] == [dims_of(each, 2) for each in results]
    assert {each.dims for each in found["max"]} == {dims_of(each, 2) for each in results[:2]}
    assert [each.manual for each in found["sin"]] == [("data", "model")]


def test_a_partial_sum_is_not_taken_for_the_sum():
    found = shardings_by_op(traced(spread.step, *spread.step_inputs(), stage="optimized", with_shardings=True))
    assert sorted(each.unreduced for each in found["dot"]) == [(), (), ("data",), ("data",), ("model",)]
    assert not any(each.unreduced for each in found["all_reduce"])


def test_a_jitted_function_keeps_its_own_shardings():
    product = jax.jit(lambda a, b: a @ b, in_shardings=(spread.on("data"), spread.on()), out_shardings=spread.on())
    module = traced(product, f32(8, 4), f32(4, 6), with_shardings=True)
    assert [each.dims for each in shardings_by_op(module)["dot"]] == [(("data",), ())]
    assert [each.dims for _, each in module.report.placement.results] == [((), ())]


def test_what_cannot_be_compiled_shows_what_it_states(capfd):
    module = traced(jnp.sin, spread.placed((8,), "data", over=spread.mesh().abstract_mesh), with_shardings=True)
    assert shardings_by_op(module)["sin"] == [None]
    assert "only stated shardings" in capfd.readouterr().err


def test_nothing_is_compiled_in_vain(monkeypatch):
    compiled, usual = [], jax.stages.Lowered.compile
    monkeypatch.setattr(
        jax.stages.Lowered, "compile", lambda *args, **named: compiled.append(1) or usual(*args, **named)
    )
    assert traced(jnp.sin, f32(8), with_shardings=True).report.placement is None
    assert not compiled
    traced(spread.step, *spread.step_inputs(), stage="optimized")
    assert len(compiled) == 1
