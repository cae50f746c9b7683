"""Converted control flow gives what plain Python gives, or is refused with the line."""

import functools
import inspect
import os
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

import graphtool
from graphtool import GraphtoolError
from graphtool.usercode.shapes import parse_shape
from tests.helpers.commands import refused, run
from tests.helpers.flax import nn
from tests.helpers.support import f32, i32, nodes, op_counts, traced, write
from tests.programs.autograph_cases import (
    CASES,
    REFUSED,
    ROWS,
    VALUES,
    appends_in_a_loop,
    bands,
    jitted_helper,
    newton,
    promoted_sum,
)
from tests.programs.control_flow_programs import module_of, sources


@pytest.mark.filterwarnings("ignore:this loop is unrolled")
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_python(name):
    function, calls, ops = CASES[name]
    converted = jax.jit(graphtool.autograph(function))
    for argument in map(jnp.asarray, calls):
        got, wanted = jax.tree.leaves(converted(argument)), jax.tree.leaves(function(argument))
        assert len(got) == len(wanted)
        for one, other in zip(got, wanted, strict=True):
            if isinstance(other, str):
                assert one == other
            else:
                np.testing.assert_allclose(one, other, rtol=1e-5)
    counts = op_counts(traced(function, argument, autograph=True))
    assert {op: counts[op] for op in ops} == ops


@pytest.mark.parametrize("name", REFUSED)
def test_refuses_with_the_line(name):
    function, argument, words = REFUSED[name]
    with pytest.raises(GraphtoolError) as raised:
        jax.eval_shape(graphtool.autograph(function), argument)
    assert words in str(raised.value)
    lines, first = inspect.getsourcelines(function)
    marked = [first + offset for offset, line in enumerate(lines) if "# here" in line]
    assert f"autograph_cases.py:{marked[0] if marked else ''}" in str(raised.value)


def test_wrapped_functions_are_converted_and_left_as_they_were():
    code = jitted_helper.__wrapped__.__code__
    assert jax.jit(graphtool.autograph(lambda x: jax.vmap(jitted_helper)(x)))(VALUES).tolist() == [1, 2, 7, 3]
    assert jitted_helper.__wrapped__.__code__ is code


def test_a_flax_module():
    class Halting(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Dense(4)(x)
            while jnp.abs(x).sum() > 1:
                x = x / 2
            return x

    model = Halting()
    params = model.init(jax.random.key(0), VALUES)
    got = jax.jit(graphtool.autograph(model.apply))(params, VALUES)
    np.testing.assert_allclose(got, model.apply(params, VALUES), rtol=1e-5)


def test_flax_keeps_its_count_of_layers_and_draws():
    class Stack(nn.Module):
        @nn.compact
        def __call__(self, rows):
            state, dropout = jnp.ones(2), nn.Dropout(0.5, deterministic=False)
            for row in rows:
                state = nn.Dense(2)(state + row)
            for row in rows:
                state += dropout(row)
            return state

    model, keys = Stack(), {"params": jax.random.key(0), "dropout": jax.random.key(1)}
    got, wanted = jax.jit(graphtool.autograph(model.init_with_output))(keys, ROWS), model.init_with_output(keys, ROWS)
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4), got, wanted)


def test_inside_a_shard_map():
    def halve(x):
        while x.sum() > 1:
            x = x / 2 if x[0] > 0 else jnp.zeros(1)
        return x

    sharded = jax.shard_map(
        halve, mesh=jax.sharding.Mesh(jax.devices(), "d"), in_specs=jax.P("d"), out_specs=jax.P("d")
    )
    assert jax.jit(graphtool.autograph(sharded))(VALUES).tolist() == [1, -2, 0.875, 0.75]


def test_one_refusal_does_not_stick_to_a_closure_that_outlives_its_call():
    bad, good = graphtool.autograph(lambda: (lambda x: x if x > 0 else None, lambda x: x if x > 0 else [][0]))()
    with pytest.raises(GraphtoolError):
        jax.jit(bad)(1.0)
    with pytest.raises(IndexError):
        jax.jit(good)(1.0)


def test_unrolling_a_long_loop_is_told():
    with pytest.warns(UserWarning, match="unrolled, because the list doubled is appended to"):
        jax.eval_shape(graphtool.autograph(appends_in_a_loop), f32(16))


def test_gradients_are_pythons():
    for function, x in [(newton, 2.0), (bands, 8.0), (promoted_sum, VALUES)]:
        got = jax.jit(jax.grad(graphtool.autograph(function)))(x)
        np.testing.assert_allclose(got, jax.grad(function)(x), rtol=1e-5)


def test_prints_and_effects_happen_once(capsys):
    visits = jax.new_ref(0)

    def below(x):
        visits[...] += 1
        return x < 4

    def chatty(x):
        total = 0
        for item in x:
            print("outer")
            while below(item):
                print("inner")
                item, total = item + 2, total + 0.5
        return total

    assert jax.jit(graphtool.autograph(chatty))(VALUES) == 3
    assert capsys.readouterr().out.split() == ["outer", "inner"]
    assert visits[...] == 6 + len(VALUES)


def test_the_right_operand_waits_where_it_has_an_effect():
    visits = jax.new_ref(0)

    def visit():
        visits[...] += 1
        return True

    converted = jax.jit(graphtool.autograph(lambda x: x > 0 and visit()))
    assert [bool(converted(x)) for x in (-1, 1, -1)] == [False, True, False]
    assert visits[...] == 1


def test_ops_keep_their_lines_and_their_function():
    module, first = traced(bands, f32(), autograph=True), bands.__code__.co_firstlineno
    places = {op: nodes(module, op)[0].origin.source[0] for op in ("mul", "neg")}
    assert {op: (each.line - first, each.function) for op, each in places.items()} == {
        "mul": (5, "bands"),
        "neg": (7, "bands"),
    }


def test_a_symbolic_length():
    assert op_counts(traced(promoted_sum, shapes=(parse_shape("f32[n]"),), autograph=True))["scan"]


def test_an_edited_file_is_not_taken_for_the_function(tmp_path):
    module = module_of("def f(x):\n    return x if x > 0 else x + 1\n", tmp_path)
    with open(module.__file__, "w") as file:
        file.write("def f(x):\n    return x if x > 0 else x - 100\n")
    with pytest.raises(GraphtoolError, match="has changed"):
        jax.eval_shape(graphtool.autograph(module.f), f32())


def test_two_lambdas_on_a_line():
    pair = (lambda x: 1 if x > 0 else 2), (lambda x: 3 if x > 0 else 4)
    assert [jax.jit(graphtool.autograph(each))(1) for each in pair] == [1, 3]


def test_the_commands(folder):
    write("model.py", "def sign(x):\n    if x > 0:\n        return 'up'\n    return 'down'\n")
    assert "--autograph" in refused("export", "model:sign", "-s", "f32")
    assert "('up', 'down')" in run("export", "model:sign", "-s", "f32", "--autograph").stdout
    source = run("to-code", "model:sign").stdout
    write("converted.py", source, header="")
    assert jax.jit(runpy.run_path("converted.py")["sign"])(-1.0) == "down"
    assert source == graphtool.to_code(runpy.run_path("model.py")["sign"])
    assert "not Python" in refused("to-code", "converted.py")


@pytest.mark.slow
@settings(max_examples=int(os.environ.get("EXAMPLES", "15")))
@given(sources())
def test_python_the_converted_function_and_the_emitted_module_agree(tmp_path_factory, source):
    folder = tmp_path_factory.mktemp("program")
    program = module_of(source, folder).program
    converted = graphtool.autograph(program)
    emitted = module_of(graphtool.trace(program, i32(), i32(), i32(3), autograph=True).render("python"), folder).program
    versions = [jax.jit(converted), jax.jit(emitted)]
    for a, b, *xs in np.random.default_rng(0).integers(-2, 7, (8, 5)).tolist():
        wanted = program(a, b, xs)
        assert converted(a, b, xs) == wanted
        for version in versions:
            assert tuple(map(int, version(np.int32(a), np.int32(b), np.array(xs, np.int32)))) == wanted
