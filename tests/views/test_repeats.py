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


def layers_of(module, **options):
    """With reshapes folded in, as in a large picture."""
    root = prepare(Program(module), ViewOptions(**options), limit=1).root
    layers = [part for part in root.parts if isinstance(part, Group) and part.title.startswith("layer_")]
    assert len(layers) == LAYERS
    return layers


def runs(module, shape_of=repeats.exact, **options):
    """The numbers of the layers in each run."""
    layers = layers_of(module, **options)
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


def test_a_layer_that_crosses_the_two_values_it_is_handed_is_in_no_run():
    def network(x, y):
        for number in range(LAYERS):
            x, y = either(number == ODD, x, y)
            with jax.named_scope(f"layer_{number}"):
                x, y = lax.sin(x), lax.cos(y)
        return x, y

    assert not any(ODD - 1 in run and ODD in run for run in runs(traced(network, f32(4), f32(4))))


def test_layers_that_each_read_a_value_from_two_layers_back_are_one_run():
    def network(x, *skips):
        skips = list(skips)
        for number in range(LAYERS):
            with jax.named_scope(f"layer_{number}"):
                skips.append(lax.sin(x))
                x = lax.sub(skips[-1], skips[number])
        return x, skips[-2:]

    assert runs(traced(network, f32(4), f32(4), f32(4))) == [list(range(LAYERS))]


def ordered_layers(predecessors):
    """HLO in which the cosine of each layer waits for the ops that are given for its number."""
    lines = ["HloModule ordered", "ENTRY main {", "x0 = f32[4] parameter(0)", "start = f32[4] exponential(x0)"]
    for n in range(LAYERS):
        scope = f'metadata={{op_name="jit(main)/layer_{n}/op"}}'
        order = f", control-predecessors={{{predecessors[n]}}}" if n in predecessors else ""
        lines.append(f"sine{n} = f32[4] sine(x{n}), {scope}")
        lines.append(f"cosine{n} = f32[4] cosine(x{n}){order}, {scope}")
        lines.append(f"x{n + 1} = f32[4] subtract(sine{n}, cosine{n}), {scope}")
    return parsed("\n".join([*lines, f"ROOT result = f32[4] add(start, x{LAYERS})", "}"]))


def test_a_layer_whose_ops_wait_for_each_other_is_in_no_run():
    assert [ODD] in runs(ordered_layers({ODD: f"sine{ODD}"}))


def test_layers_that_wait_for_an_op_outside_them_are_one_run():
    assert runs(ordered_layers({n: f"sine{n}, start" for n in range(LAYERS)})) == [list(range(LAYERS))]


def test_layers_that_each_share_a_weight_with_the_next_are_one_run():
    module = traced(stack_of(lambda x, w, i, _: x @ w[i] @ w[i + 1]), *ARGUMENTS)
    assert runs(module) == [list(range(LAYERS))]


def test_a_layer_that_reads_a_weight_of_the_last_but_one_is_in_no_run():
    def layer(x, weights, number, is_odd):
        x = x @ weights[number] @ weights[0 if is_odd else LAYERS + number]
        return lax.sub(*either(number == 0, lax.sin(x), lax.cos(x)))

    assert [2] in runs(traced(stack_of(layer, odd=2), *ARGUMENTS))


def test_equal_indices_in_different_places_do_not_cut_a_run():
    def layer(x, weights, number, _):
        return x * lax.slice(weights[0], (number,), (number + 1,)) + lax.slice(weights[0], (number + 1,), (number + 2,))

    module = traced(stack_of(layer), [f32(LAYERS + 1)], f32(1))
    assert runs(module) == [list(range(LAYERS))]


def test_the_order_of_equal_ops_on_different_weights_does_not_cut_a_run():
    def layer(x, weights, number, is_odd):
        tied, other = weights[number], weights[LAYERS + number]
        first, second = either(is_odd, *[x @ each for each in either(is_odd, tied, other)])
        return lax.sin(first) @ tied - second

    assert runs(traced(stack_of(layer), *ARGUMENTS)) == [list(range(LAYERS))]


def only_run(module):
    root = prepare(Program(module), ViewOptions(), limit=1).root
    (run,) = [each for each in repeats.fold_repeats(root.parts, 1, in_pairs=True) if isinstance(each, Group)]
    return run


@pytest.mark.parametrize("layer", ["sin sin sin cos sin sin cos sin", "exp exp cos sin cos cos exp sin"])
def test_a_pair_of_layers_is_found_though_each_op_comes_again_within_one(layer):
    def network(x):
        for name in layer.split() * 2:
            x = getattr(lax, name)(x)
        return x

    assert [[op.label for op in each] for each in only_run(traced(network, f32(4))).instances] == [layer.split()] * 2


def test_a_weight_and_not_an_activation_starts_a_layer():
    def network(params, x):
        x = lax.tanh(x)
        for layer in params:
            x = lax.tanh((x * layer["gain"]) @ layer["kernel"])
        return x

    run = only_run(traced(network, [{"gain": f32(4), "kernel": f32(4, 4)}] * LAYERS, f32(2, 4)))
    assert [op.label for op in run.instances[0]] == ["mul", "dot_general", "tanh"]


def note_of_the_run(module, shape_of):
    (run,) = repeats.fold_repeats(layers_of(module), 1, shape_of=shape_of)
    return run.note


def test_only_a_loose_run_of_unlike_layers_says_that_they_vary():
    def layer(x, weights, number, is_odd):
        return x * lax.slice(weights[0], (number,), (number + 1,)) + lax.slice(x, (0,), (1,))

    def shifted(x, weights, number, is_odd):
        return x * lax.slice(x, (int(is_odd),), (int(is_odd) + 1,))

    arguments = [f32(LAYERS)], f32(4)
    assert note_of_the_run(traced(stack_of(layer), *arguments), repeats.exact) == ""
    assert note_of_the_run(traced(stack_of(shifted, odd=None), *arguments), repeats.loose) == ""
    assert note_of_the_run(traced(stack_of(shifted), *arguments), repeats.loose) == "shapes or constants vary"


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
