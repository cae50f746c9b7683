"""What an entry says is true of all that it counts, and no change hides behind another."""

import os
import random
import re

import jax
import jax.numpy as jnp
import pytest

from graphtool.compare.report.places import spans
from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.exporters.normalize.routines import routine_in
from graphtool.ir import Frame
from graphtool.renderers.reports.comparison import report_markdown, report_text
from sample_programs import transformer
from tests.helpers.committing import entries
from tests.helpers.support import STAGES, f32, parsed, traced
from tests.programs import generated

DEPTH = 6
BLOCK = "x + jax.nn.gelu(x @ w['up'] * 0.5) @ w['down']"
# Each edit of one block, and the start of its entry.
EDITS = {
    "x + jax.nn.silu(x @ w['up'] * 0.5) @ w['down']": "~ gelu → silu",
    "x + jax.nn.gelu(x @ w['up'] * 0.25) @ w['down']": "~ mul",
    "x + jnp.sin(jax.nn.gelu(x @ w['up'] * 0.5) @ w['down'])": "+ sin",
    "jax.nn.gelu(x @ w['up'] * 0.5) @ w['down']": "- add",
    "x + (x @ w['up'] * 0.5) @ w['down']": "- gelu",
    "x + (jax.nn.gelu(x @ w['up']) * 0.5) @ w['down']": "> mul",
    "x + jax.checkpoint(jax.nn.gelu)(x @ w['up'] * 0.5) @ w['down']": "+ checkpoint around gelu",
}


def stack(blocks, trains, stage):
    lines = [f"def block{number}(w, x):\n    return {text}\n" for number, text in enumerate(blocks)]
    calls = "".join(f"    x = block{number}(weights[{number}], x)\n" for number in range(len(blocks)))
    source = f"{''.join(lines)}def loss(weights, x):\n{calls}    return x.sum()\n"
    source += "def f(weights, x):\n    return " + ("jax.value_and_grad(loss)" if trains else "loss") + "(weights, x)\n"
    weights = [{"up": f32(8, 12), "down": f32(12, 8)}] * len(blocks)
    return traced(generated.compiled(source), weights, f32(3, 8), stage=stage)


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", "12"))))
def test_each_edit_has_its_own_entry_and_its_place(seed):
    chooser = random.Random(seed)
    trains, stage = seed % 2, STAGES[seed // 2 % 2]
    chosen = dict(zip(chooser.sample(range(DEPTH), 3), chooser.sample(sorted(EDITS), 3), strict=True))
    blocks = [chosen.get(number, BLOCK) for number in range(DEPTH)]
    said = entries(compare(stack([BLOCK] * DEPTH, trains, stage), stack(blocks, trains, stage)))
    assert len(said) == len(chosen), said
    for number, text in chosen.items():
        assert [each for each in said if each.startswith(EDITS[text]) and f"block{number}" in each], said


def test_a_type_is_shown_only_if_all_have_it():
    def said(*arguments):
        return entries(compare(traced(lambda a, b: (a, b), *arguments), traced(lambda a, b: (-a, -b), *arguments)))

    assert said(f32(2), f32(2))[0].startswith("+ neg(·) → f32[2]  ×2")
    assert said(f32(2), f32(9))[0].startswith("+ neg  ×2")


@pytest.mark.parametrize(
    "names, text",
    [
        (["a.2", "a.0", "a.1"], "a.0 … a.2"),
        (["a.0", "a.1", "a.3"], "a.0, a.1, a.3"),
        (["a.0", "a.2", "a.4", "a.6"], "a.0, a.2, a.4 and 1 more"),
        (["a.0.b1", "a.0.b2", "a.1.b1"], "a.0.b1, a.0.b2, a.1.b1"),
        (["a.0.b", "a.1.b", "a.2.b"], "a.0…2.b"),
        (["gelu of a.0", "gelu of a.1"], "gelu of a.0, a.1"),
    ],
)
def test_a_span_has_no_gap(names, text):
    assert spans(names) == text


def test_the_costliest_entry_survives_shortening():
    def program(shift):
        def function(small, large):
            return [each * (number + shift) for number, each in enumerate(small)], large @ large if shift else large

        return traced(function, [f32(2)] * 30, f32(64, 64))

    comparison = compare(program(0), program(100))
    assert entries(comparison)[0].startswith("+ dot_general")
    assert "15 smaller changes not shown" in report_text(DiffReport(comparison))


@pytest.mark.parametrize("stage", STAGES[:3])
def test_donation_names_the_argument_or_the_part_of_it(stage):
    def step(state, batch):
        return jax.tree.map(lambda each: each + batch, state)

    state = {"kernel": f32(4), "moments": [f32(4), f32(4)]}
    old, new = (traced(jax.jit(step, donate_argnums=each), state, f32(4), stage=stage) for each in ((), 0))
    assert entries(compare(old, new)) == ["+ donation of state  3 arrays, 48 B"]
    assert entries(compare(new, old)) == ["- donation of state  3 arrays, 48 B"]


def test_a_rule_for_the_gradient_is_told_beside_another_change():
    def program(slope, finish):
        @jax.custom_vjp
        def rounded(x):
            return jnp.round(x)

        rounded.defvjp(lambda x: (jnp.round(x), None), lambda _, cotangent: (cotangent * slope,))

        def quantise(x):
            return rounded(x)

        def head(x):
            return finish(x).sum()

        return traced(jax.value_and_grad(lambda x: head(jnp.exp(quantise(x)))), f32(3))

    said = "\n".join(entries(compare(program(2.0, jnp.sin), program(3.0, jnp.tanh))))
    assert "~ sin → tanh" in said
    assert re.search(r"2\.0 → 3\.0 +in the gradient", said)


def test_collectives_are_in_the_heading_and_have_entries():
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))

    def program(spec):
        placed = jax.ShapeDtypeStruct((16, 16), "float32", sharding=jax.NamedSharding(mesh, spec))
        whole = jax.NamedSharding(mesh, jax.P())
        return traced(jax.jit(lambda w, x: jnp.tanh(x @ w), out_shardings=whole), placed, f32(8, 16), stage="optimized")

    comparison = compare(program(jax.P()), program(jax.P("x")))
    assert report_text(DiffReport(comparison)).splitlines()[2].startswith("collectives: 1 (+1); their bytes: 512 B")
    said = "\n".join(entries(comparison))
    assert "+ all-reduce" in said
    assert "~ input w" in said


def test_another_jax_is_said_first():
    old, new = traced(jnp.sin, f32(3))._replace(producer="jax 0.4.1"), traced(jnp.cos, f32(3))
    explained = DiffReport(compare(old, new))
    assert report_text(explained).startswith("The old graph was made by jax 0.4.1")
    assert report_markdown(explained).startswith("> The old graph was made by jax 0.4.1")
    assert report_text(explained).count("0.4.1") == 1


@pytest.mark.parametrize(
    "functions, routine",
    [
        (["_helper", "softmax", "attention", "Attention.__call__", "outer"], "attention"),
        (["norm", "clip.<locals>.update", "chain.<locals>.update"], "clip"),
        (["_statistics", "LayerNorm.__call__"], ""),
        (["gelu", "!users", "grad"], "gelu"),
    ],
)
def test_a_routine_is_what_the_user_called(functions, routine):
    assert routine_in(Frame("f.py", 1, each, library=each != "!users") for each in functions) == routine


def test_a_new_layer_of_a_loop_goes_by_its_scope():
    old, new = (traced(transformer.predict, *transformer.predict_inputs(layers)) for layers in (2, 3))
    (entry,) = entries(compare(old, new))
    assert entry.startswith("+ layer_2  3.15M weights")


@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_change_inside_a_reducer_is_told_beside_another(stage):
    def program(reducer, finish):
        return traced(lambda x: finish(jax.lax.reduce(x, 0.0, reducer, (0,))), f32(3, 2), stage=stage)

    said = entries(compare(program(lambda a, b: a * a - b, jnp.exp), program(lambda a, b: b - a * a, jnp.tanh)))
    assert len(said) == 2
    assert "→ tanh" in said[0]
    assert said[1].startswith("> sub")


def test_a_layout_that_the_compiler_chose_is_listed_and_is_no_entry():
    def program(layout, op):
        fused = f"f {{ q = f32[2,3] parameter(0)\n ROOT n = f32[2,3]{layout} negate(q) }}\n"
        fusion = "s = f32[2,3] fusion(p), kind=kLoop, calls=f"
        return parsed(fused + f"ENTRY e {{ p = f32[2,3] parameter(0)\n {fusion}\n ROOT r = f32[2,3] {op}(s) }}")

    comparison = compare(program("{1,0}", "sine"), program("{0,1}", "cosine"))
    assert entries(comparison) == ["~ sine → cosine"]
    assert {each.what for change in comparison.changes for each in change.differences} == {"layout", "op"}


def test_an_input_with_a_new_type_is_not_counted_with_an_edit_near_it():
    old, new = traced(lambda x: -jnp.exp(x), f32(2)), traced(lambda x: -jnp.sin(jnp.exp(x)), f32(3))
    counts = {each.subject[:3]: each.counts for each in DiffReport(compare(old, new)).entries}
    assert counts["inp"]["inputs"] == 1
    assert "inputs" not in counts["sin"]


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="it lowers such a loop in another way")
def test_an_op_that_jax_moves_out_of_a_checkpoint_does_not_hide_it():
    def layer(x, w):
        return jnp.tanh(x @ w) * jnp.arange(4.0), None

    def program(body):
        gradient = jax.value_and_grad(lambda weights, x: jax.lax.scan(body, x, weights)[0].sum())
        return traced(gradient, f32(3, 4, 4), f32(4, 4), stage="stablehlo")

    (entry,) = entries(compare(program(layer), program(jax.checkpoint(layer))))
    assert entry.startswith("+ checkpoint around layer")
