"""Every stage, held against JAX, MLIR and XLA."""

import collections
import functools
import inspect
import re
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

from graphtool.errors import GraphtoolError
from graphtool.ir import Literal
from graphtool.ir.calls import inlined_sizes
from graphtool.renderers.json import render_json
from graphtool.renderers.text import render_text
from sample_programs import control_flow
from tests.helpers import oracles
from tests.helpers.flax import nnx
from tests.helpers.support import ROOT, STAGES, exported, f32, i32, nodes, op_counts, parsed, traced, viewed
from tests.programs import generated, zoo


def assert_faithful(function, arguments, stage):
    module, native = exported(function, *arguments, stage=stage, keep_native=True)[:2]
    if stage == "jaxpr":
        oracles.assert_is_the_jaxpr(module, jax.make_jaxpr(function)(*arguments))
    elif stage == "stablehlo":
        from jax.interpreters import mlir

        counts = oracles.mlir_op_counts(mlir.ir.Module.parse(native, mlir.make_ir_context()))
        assert collections.Counter(node.op for node in nodes(module)) == counts
    else:
        oracles.assert_is_the_hlo(module, native)
    text, data = render_text(module), render_json(module)
    assert parsed(data) == module
    assert render_text(parsed(text)) == text
    for output in (text, data, native):
        assert str(ROOT) not in output
        assert sys.prefix not in output
        assert not re.search(r" at 0x|id=\d{9}", output)
    for options in ({}, {"draw_all": True}, {"max_nodes": 6}):
        assert sum(box.ops for box in viewed(module, **options).boxes()) == inlined_sizes(module)[module.entry]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", zoo.PROGRAMS)
def test_nothing_is_lost(name, stage):
    assert_faithful(*zoo.PROGRAMS[name], stage)


@pytest.mark.slow
@pytest.mark.parametrize("stage", STAGES)
@settings(max_examples=settings().max_examples // 3)
@given(source=generated.sources())
def test_nothing_is_lost_from_a_generated_program(source, stage):
    assert_faithful(generated.compiled(source), [f32(3), f32(3)], stage)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


@pytest.mark.parametrize("stage", STAGES)
def test_an_op_in_a_loop_has_its_own_line(stage):
    module = traced(control_flow.rnn, f32(3, 3), f32(7, 3), stage=stage)
    (frame,) = {node.origin.source[0] for node in nodes(module) if node.op.endswith("tanh")}
    assert frame[:2] == ("sample_programs/control_flow.py", line_of(control_flow.rnn, "jnp.tanh"))


@pytest.mark.parametrize("stage", STAGES[:3])
def test_an_op_in_a_library_body_has_the_line_of_the_call(stage):
    def spread(x):
        y = x + 1
        return jnp.std(y)

    (root,) = (node for node in nodes(traced(spread, f32(3), stage=stage)) if node.op.endswith("sqrt"))
    assert root.origin.source[0][:2] == ("tests/exporters/jax/test_stages.py", line_of(spread, "jnp.std"))


@pytest.mark.parametrize("stage", STAGES)
def test_scopes_and_phases(stage):
    def loss(x):
        with jax.named_scope("outer"), jax.named_scope("inner"):
            return jnp.sin(x).sum()

    module = traced(jax.value_and_grad(lambda x: loss(x * x)), f32(3), stage=stage)
    (sine,) = (node for node in nodes(module) if node.op.endswith(("sin", "sine")) and "cos" not in node.op)
    assert (sine.origin.scope, sine.origin.phase) == (("outer", "inner"), "forward")
    assert "backward" in {node.origin.phase for node in nodes(module)}


@pytest.mark.parametrize("stage", STAGES)
def test_arguments_and_results_keep_their_names(stage):
    def affine(params, x):
        return {"y": x @ params["value"] + params["b"][0]}

    main = traced(affine, {"value": f32(3, 4), "b": [f32(4)]}, f32(2, 3), stage=stage).main
    assert [each.name for each in main.parameters] == ["params.b[0]", "params.value", "x"]
    assert main.output_names == ("result.y",)


@pytest.mark.parametrize("stage", STAGES)
def test_trip_counts(stage):
    def loops(x, n):
        counted = jax.lax.while_loop(lambda s: s[0] < 11, lambda s: (s[0] + 3, jnp.sin(s[1])), (2, x))[1]
        return jax.lax.fori_loop(
            0, n, lambda i, c: jnp.cos(c), jax.lax.scan(lambda c, _: (c * c, c), counted, length=7)[0]
        )

    found = [
        node.trips for node in nodes(traced(loops, f32(3), i32(), stage=stage)) if node.op.endswith(("while", "scan"))
    ]
    assert collections.Counter(found) == {len(range(2, 11, 3)): 1, 7: 1, None: 1}


def test_a_counter_whose_bound_moves_has_no_trip_count():
    def chase():
        return jax.lax.while_loop(lambda s: s[0] < s[1], lambda s: (s[0] + 2, s[1] + 1), (0, 5))

    assert [node.trips for node in nodes(traced(chase), "while")] == [None]


@pytest.mark.parametrize("stage", STAGES)
def test_branches_are_named(stage):
    module = traced(lambda x: jax.lax.cond(x[0] > 0, jnp.tanh, jnp.negative, x), f32(3), stage=stage)
    (choice,) = (node for node in nodes(module) if node.calls and node.calls[0].role == "branch")
    true = next(call.computation for call in choice.calls if call.case == "true")
    assert any(op.endswith("tanh") for op in op_counts(module, true))


@pytest.mark.parametrize("stage", STAGES)
def test_a_large_constant_is_short_but_one_element_shows(stage):
    changed = zoo.TABLE.copy()
    changed[20, 50] += 1
    before, after = (
        render_text(traced(lambda x, t=table: x @ t, f32(40), stage=stage)) for table in (zoo.TABLE, changed)
    )
    assert before != after
    assert len(before) < 2000


@pytest.mark.parametrize("stage", ["jaxpr", "hlo"])
def test_native_text_has_constants_whole(stage):
    assert "3998" in exported(zoo.constants, f32(40), stage=stage, keep_native=True).native


def test_literals_are_exact():
    values = [0.1, np.nextafter(np.float32(0.1), 1), 0.0, -0.0, np.nan, -np.nan]
    module = traced(lambda x: [x * np.float32(value) for value in values], f32())
    assert len({node.operands[1] for node in module.main.nodes}) == len(values)


def test_an_unknown_primitive_keeps_its_programs_and_parameters():
    plan = zoo.Plan(jax.make_jaxpr(jnp.sin)(f32(3)), frozenset({"b", "a"}))
    module = traced(lambda x: zoo.mystery(x, plan=plan, body=(jax.make_jaxpr(jnp.cos)(f32(3)),), hook=object()), f32(3))
    assert op_counts(module) == {"mystery": 1, "sin": 1, "cos": 1}
    assert dict(module.main.nodes[0].attributes) == {
        "hook": "object()",
        "plan": 'Plan(program=program, tags={"a", "b"})',
    }


def test_a_remat_policy_shows_what_it_saves():
    policy = jax.checkpoint_policies.save_only_these_names("logits")
    assert "logits" in render_text(traced(jax.checkpoint(jnp.sin, policy=policy), f32(3)))


def test_a_closed_over_array_is_a_literal_and_a_ref_is_a_parameter():
    assert isinstance(traced(lambda x: x @ zoo.TABLE, f32(40)).main.nodes[0].operands[1], Literal)
    assert [each.type for each in traced(zoo.refs, f32(3)).main.parameters] == ["f32[3]", "Ref{f32[]}"]


@pytest.mark.parametrize("stage", ["stablehlo", "hlo"])
@pytest.mark.parametrize("platform, target", [("cpu", "lapack"), ("cuda", "cusolver"), ("rocm", "hipsolver")])
def test_lowering_for_a_platform_with_no_device(platform, target, stage):
    assert target in render_text(traced(jnp.linalg.eigh, f32(4, 4), stage=stage, platform=platform))


def test_a_tpu_kernel_lowers_with_no_tpu():
    assert "tpu_custom_call" in render_text(
        traced(lambda x: zoo.pallas(x, False), f32(16, 128), stage="hlo", platform="tpu")
    )


def test_optimising_for_a_missing_device_is_refused():
    with pytest.raises(GraphtoolError, match="real tpu device"):
        traced(jnp.sin, f32(3), stage="optimized", platform="tpu")


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_callback_lowers_with_no_device(platform):
    assert any(node.effects for node in nodes(traced(zoo.callbacks, f32(3), stage="hlo", platform=platform)))


@pytest.mark.parametrize("stage", STAGES)
def test_refs_do_not_cost_the_arguments_their_names(stage):
    def accumulate(total, x):
        total[...] += x

    main = traced(accumulate, jax.new_ref(jnp.ones(3)), f32(3), stage=stage).main
    assert [each.name for each in main.parameters] == ["total", "x"]


def test_a_jitted_function_keeps_its_donation():
    module = traced(jax.jit(lambda x, rate: x * rate, donate_argnums=0), f32(3), 0.1, stage="hlo")
    assert "input_output_alias" in dict(module.attributes)


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("wrapper", ["nnx", "equinox", "partial"])
def test_a_jit_inside_a_wrapper_keeps_its_donation(wrapper, simplify):
    def step(x, y):
        return x + 1, y * 2

    wrapped = {
        "nnx": nnx.jit(step, donate_argnums=1),
        "equinox": eqx.filter_jit(step, donate="all-except-first"),
        "partial": functools.partial(jax.jit(step, donate_argnums=1)),
    }[wrapper]
    module = traced(wrapped, f32(3), f32(4), stage="optimized", simplify=simplify)
    expected = jax.jit(step, donate_argnums=1).lower(f32(3), f32(4)).compile().as_text()
    assert f"input_output_alias={dict(module.attributes)['input_output_alias']}," in expected


def test_a_chain_of_thousands_of_ops_needs_no_recursion():
    def chain(x):
        for number in range(3000):
            x = jax.lax.integer_pow(x, number % 1500 + 2)
        return x

    assert sum(box.ops for box in viewed(parsed(render_text(traced(chain, f32())))).boxes()) == 3000
