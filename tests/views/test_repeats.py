"""Only layers that are alike are drawn as one, and an edge says which result it carries."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from jax import lax

from graphtool.program.program import Program
from graphtool.renderers.page.page import to_page
from graphtool.renderers.picture.engine import Graphviz
from graphtool.renderers.picture.picture import Picture
from graphtool.renderers.picture.style import Style
from graphtool.views import repeats
from graphtool.views.build import prepare
from graphtool.views.groups import Group
from graphtool.views.model import ViewOptions
from tests.helpers.support import f32, labels, parsed, traced, viewed

LAYERS, ODD = 7, 3


def stack_of(layer, odd=ODD):
    def network(weights, x):
        for number in range(LAYERS):
            with jax.named_scope(f"layer_{number}"):
                x = jnp.tanh(layer(x, weights, number, number == odd))
        return x

    return network


def runs(module, shape_of=repeats.exact, **options):
    """The numbers of the layers in each run, with reshapes folded in as in a large picture."""
    root = prepare(Program(module), ViewOptions(**options), limit=1).root
    layers = [part for part in root.parts if isinstance(part, Group) and part.title.startswith("layer_")]
    assert len(layers) == LAYERS
    folded = repeats.fold_repeats(layers, 1, in_pairs=True, shape_of=shape_of)
    return [[layers.index(each) for held in run.instances or [[run]] for each in held] for run in folded]


def either(is_odd, one, other):
    return (other, one) if is_odd else (one, other)


def halves(x, weights, number, is_odd):
    gate, value = either(is_odd, *jnp.split(x @ weights[number], 2))
    return jnp.tile(jnp.sin(gate) * value, (2, 1))


def sorted_pair(x, weights, number, is_odd):
    keys, values = either(is_odd, *lax.sort((x, x @ weights[number]), num_keys=1))
    return jnp.sin(keys) * values


def many_carries(x, weights, number, is_odd):
    carries = lax.scan(lambda held, _: ([jnp.sin(each) for each in held], None), [x] * 6, length=2)[0]
    return jnp.subtract(*either(is_odd, carries[2], carries[3]))


def crossed_carries(x, weights, number, is_odd):
    def step(held, _):
        return either(is_odd, jnp.sin(held[0]), jnp.cos(held[1])), None

    return jnp.subtract(*either(is_odd, *lax.scan(step, (x, jnp.exp(x)), length=2)[0]))


DIFFERENCES = {
    "halves": halves,
    "sorted pair": sorted_pair,
    "many carries": many_carries,
    "crossed carries": crossed_carries,
    "a literal's side": lambda x, w, i, is_odd: jnp.subtract(*either(is_odd, x, 2.0)),
    "a transpose": lambda x, w, i, is_odd: jnp.sin(x.T if is_odd else x),
    "a cast": lambda x, w, i, is_odd: jnp.sin(x.astype("float16" if is_odd else "bfloat16")).astype("float32"),
    "a reduction": lambda x, w, i, is_odd: x * (jnp.max if is_odd else jnp.min)(x),
    "a direction": lambda x, w, i, is_odd: lax.scan(lambda c, row: (c * row, c), x[0], x, reverse=is_odd)[1],
    "a weight used twice": lambda x, w, i, is_odd: x @ w[i] @ w[i if is_odd else LAYERS + i],
    "another layer's other weight": lambda x, w, i, is_odd: x @ w[i] @ w[0 if is_odd else LAYERS + i],
    "one of two weights tied": lambda x, w, i, is_odd: x * lax.clamp(w[i], x, w[LAYERS + (0 if is_odd else i)]),
}
ARGUMENTS = [f32(4, 4)] * 2 * LAYERS, f32(4, 4)


@pytest.mark.parametrize("stage", ["jaxpr", "hlo"])
@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_layer_that_differs_is_in_no_run(name, stage):
    alike, unlike = (traced(stack_of(DIFFERENCES[name], odd), *ARGUMENTS, stage=stage) for odd in (None, ODD))
    for shape_of in (repeats.exact, repeats.loose):
        assert runs(alike, shape_of) == [list(range(LAYERS))]
        if (name, stage, shape_of) != ("halves", "hlo", repeats.loose):  # there it is the bounds of two slices
            assert [ODD] in runs(unlike, shape_of)


def test_the_call_around_a_layer_counts():
    def layer(x, weights, number, is_odd):
        return (jax.checkpoint if is_odd else jax.jit)(lambda y: jnp.sin(y) * y)(x)

    assert [ODD] in runs(traced(stack_of(layer), *ARGUMENTS))


def test_a_first_layer_that_reads_two_values_for_one_stays_apart():
    def layer(x, weights, number, is_odd):
        return jnp.sin(x) - (weights[0] if is_odd else x)

    module = traced(stack_of(layer, 0), [f32(4)], f32(4))
    assert runs(module) == [[0], list(range(1, LAYERS))]


def test_the_types_in_a_closed_fusion_count():
    text, entry = "", "x0 = f32[4] parameter(0)\n"
    for i in range(LAYERS):
        narrow = f"b = {'f16' if i == ODD else 'bf16'}[4] convert(a)"
        text += f"f{i} {{ a = f32[4] parameter(0)\n {narrow}\n c = f32[4] convert(b) }}\n"
        entry += f'x{i + 1} = f32[4] fusion(x{i}), kind=kLoop, calls=f{i}, metadata={{op_name="layer_{i}/cast"}}\n'
    assert [ODD] in runs(parsed(f"{text}ENTRY e {{ {entry} }}"), closes_fusions=True)


_STEPS = [
    lambda a, b: [a - b],
    lambda a, b: [a @ b],
    lambda a, b: [a.T * 0.5],
    lambda a, b: [1.5 - a],
    lambda a, b: [a - 1.5],
    lambda a, b: lax.sort((a, b), num_keys=1),
    lambda a, b: jnp.split(jnp.concatenate([a, b]), 2),
    lambda a, b: [lax.cumsum(a, 0)],
    lambda a, b: [lax.cumsum(a, 1)],
]
_recipes = st.lists(st.lists(st.integers(0, len(_STEPS) - 1), min_size=3, max_size=3), min_size=2, max_size=4)


def follow(recipe, x, weights):
    """Each step reads two of the latest values."""
    values = [*weights, x, jnp.cos(x)]
    for step, one, other in recipe:
        values += _STEPS[step](values[-1 - one % len(values)], values[-1 - other % len(values)])
    return jnp.sin(values[-1]) - values[-2]


@settings(deadline=None)
@given(_recipes, st.data())
def test_layers_that_give_other_values_are_never_one_run(recipe, data):
    changed = [list(step) for step in recipe]
    data.draw(st.sampled_from(changed))[data.draw(st.integers(0, 2))] = data.draw(st.integers(0, len(_STEPS) - 1))
    x, weight = np.random.default_rng(0).normal(size=(2, 4, 4)).astype("float32")
    assume(not np.allclose(follow(recipe, x, [weight]), follow(changed, x, [weight])))
    network = stack_of(lambda x, w, i, is_odd: follow(changed if is_odd else recipe, x, [w[i]]))
    assert [ODD] in runs(traced(network, *ARGUMENTS))


def gate(x):
    first, second = jnp.split(x, 2)
    values, places = lax.top_k(jnp.tanh(second) - first, 1)
    return values, places


def test_an_edge_names_its_result_unless_the_types_do():
    view = viewed(traced(gate, f32(4)))
    names = dict(zip((box.id for box in view.boxes()), labels(view), strict=True))
    said = {(names[edge.source], names[edge.target]): edge.text for edge in view.edges if edge.result}
    assert said == {("split", "tanh"): "[1]", ("split", "sub"): "[0] as 1"}


def test_every_format_shows_the_result():
    module, graphviz = traced(gate, f32(4)), Graphviz()
    try:
        picture = Picture(module, ViewOptions(), Style(), graphviz)
        assert all(b"[0] as 1" in picture.render(format_) for format_ in ("dot", "svg"))
    finally:
        graphviz.close()
    assert b"#91;0#93; as 1" in picture.render("mermaid")
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', to_page(module, ViewOptions(), Style()), re.S)[1])
    assert {each["result"] for each in data["shared"] if isinstance(each, dict) and "result" in each} == {
        "",
        "[0]",
        "[1]",
    }
