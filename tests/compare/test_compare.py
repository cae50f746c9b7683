"""The verdict is exact, and the report is minimal."""

import collections
import random

import jax
import jax.numpy as jnp
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from graphtool.compare.merging import with_changes_marked, with_old_names
from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError
from graphtool.exporters.normalize.naming import rename
from graphtool.ir import Literal
from graphtool.ir.verify import verify
from graphtool.renderers.picture.digest import digest_of
from graphtool.renderers.picture.style import Style
from graphtool.renderers.reports.comparison import report_markdown, report_text
from graphtool.renderers.text import render_text
from tests.helpers.committing import entries
from tests.helpers.support import STAGES, exported, f32, labels, parsed, traced, viewed, words
from tests.programs import edits, generated, zoo
from tests.programs.hlo_texts import SMALL
from tests.programs.models import network, unedited


def program(body, stage="jaxpr", size=4, dtype="float32"):
    source = "import numpy as np\nfrom jax import lax\ndef f(a, b):\n" + "".join(
        f"    {line}\n" for line in body.split("; ")
    )
    return traced(generated.compiled(source), *[jax.ShapeDtypeStruct((size,), dtype)] * 2, stage=stage)


def tally(comparison):
    return dict(collections.Counter(change.kind for change in comparison.changes))


def report(comparison):
    return report_text(DiffReport(comparison))


def changed_lines(before, after):
    lines = collections.Counter(before.splitlines())
    lines.subtract(after.splitlines())
    return sum(map(abs, lines.values()))


EDITS = {
    "operand order": ("return a - b", "return b - a", {"rewired": 1}),
    "same kind, other value": (
        "s, t = jnp.sin(a), jnp.sin(b); return (s - t) * s",
        "s, t = jnp.sin(a), jnp.sin(b); return (s - t) * t",
        {"rewired": 1},
    ),
    "output order": ("s, p = a + b, a * b; return s, p", "s, p = a + b, a * b; return p, s", {"rewired": 2}),
    "last bit": ("return a * 0.1 + b", "return a * 0.10000001 + b", {"changed": 1}),
    "sign of zero": ("return jnp.maximum(a, 0.0) - b", "return jnp.maximum(a, -0.0) - b", {"changed": 1}),
    "one element": (
        "t = np.arange(400.0).reshape(4, 100); return (a - b) @ t",
        "t = np.arange(400.0).reshape(4, 100); t[2, 50] = 0; return (a - b) @ t",
        {"changed": 1},
    ),
    "attribute": ("return jnp.outer(a, b).sum(0)", "return jnp.outer(a, b).sum(1)", {"changed": 1}),
    "op": ("return jnp.sin(a) - b", "return jnp.cos(a) - b", {"changed": 1}),
    "added": ("return jnp.sin(a) - b", "return jnp.sin(jnp.sin(a)) - b", {"added": 1}),
    "removed": ("return jnp.exp(jnp.sin(a)) - b", "return jnp.exp(a) - b", {"removed": 1}),
    "in a loop": (
        "return lax.scan(lambda c, _: (c - b, None), a, length=3)[0]",
        "return lax.scan(lambda c, _: (jnp.sin(c) - b, None), a, length=3)[0]",
        {"added": 1},
    ),
    "in a branch": (
        "return lax.cond(a[0] > 0, lambda: a - b, lambda: a)",
        "return lax.cond(a[0] > 0, lambda: b - a, lambda: a)",
        None,
    ),
    "call's operands": (
        "return jax.jit(lambda x, y: x - y)(a, b)",
        "return jax.jit(lambda x, y: x - y)(b, a)",
        {"rewired": 1},
    ),
    "format string": ("jax.debug.print('a {}', a); return b", "jax.debug.print('b {}', a); return b", {"changed": 1}),
    "trip count": (
        "return lax.fori_loop(0, 3, lambda i, c: c * b, a)",
        "return lax.fori_loop(0, 4, lambda i, c: c * b, a)",
        None,
    ),
    "effect order": (
        "p = jax.debug.print; p('{}', a, ordered=True); p('{}', b, ordered=True); return a",
        "p = jax.debug.print; p('{}', b, ordered=True); p('{}', a, ordered=True); return a",
        None,
    ),
}


@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_found_and_is_one_change(name, stage):
    before, after, expected = EDITS[name]
    comparison = compare(program(before, stage), program(after, stage))
    assert not comparison.same
    assert "no single op" not in report(comparison)
    assert expected is None or tally(comparison) == expected


REWRITES = {
    "names": ("s = a + b; return jnp.sin(s)", "# why; ; both = a + b; return jnp.sin(both)"),
    "order": (
        "s = jnp.sin(a); t = jnp.cos(b) * 2; return s / t + 3",
        "t = jnp.cos(b) * 2; s = jnp.sin(a); return s / t + 3",
    ),
    "helper's name": (
        "g = lambda x: x * b; g.__name__ = 'one'; return jax.jit(g)(a)",
        "g = lambda y: y * b; g.__name__ = 'other'; return jax.jit(g)(a)",
    ),
    "scope": ("return jax.named_scope('x')(jnp.sin)(a) + b", "return jnp.sin(a) + b"),
    "order of captures": (
        "return lax.cond(a[0] > 0, lambda: (lambda s, t: s - t)(jnp.sin(a), jnp.cos(b)), lambda: jnp.ones(4))",
        "return lax.cond(a[0] > 0, lambda: (lambda t, s: s - t)(jnp.cos(b), jnp.sin(a)), lambda: jnp.ones(4))",
    ),
}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_no_change(name, stage):
    comparison = compare(*(program(body, stage) for body in REWRITES[name]))
    # HLO packs a branch's captures into a tuple, whose order is part of its type.
    assert comparison.same != (name == "order of captures" and stage in ("hlo", "optimized"))


def shuffled(module, chooser):
    """Renamed, and in another order that keeps operands, control edges and effects in theirs."""
    computations = {}
    for name, each in module.computations.items():
        waiting, ready, placed = list(each.nodes), {parameter.name for parameter in each.parameters}, []
        while waiting:
            first_effect = next((node for node in waiting if node.effects or node.calls), None)
            free = [
                node
                for node in waiting
                if all(isinstance(operand, Literal) or operand in ready for operand in (*node.operands, *node.after))
                and (node is first_effect or not (node.effects or node.calls))
            ]
            placed.append(node := chooser.choice(free))
            waiting.remove(node)
            ready |= {node.name, *(result.name for result in node.results)}
        computations[name] = each._replace(nodes=tuple(placed))
    fresh = (f"v{number}" for number in chooser.sample(range(10_000), 10_000))
    node_names = {
        name: {each.name: next(fresh) for each in (*own.parameters, *own.nodes)} for name, own in computations.items()
    }
    return rename(module._replace(computations=computations), {name: next(fresh) for name in computations}, node_names)


def unfolded(module, name=None):
    """A slow, plain account of a module: every node as the whole tree of what it reads. Blind only to sharing."""
    computation = module.computations[name or module.entry]
    trees = {each.name: (position, each.type) for position, each in enumerate(computation.parameters)}
    every = []
    for node in computation.nodes:
        operands = [trees.get(operand, operand) for operand in node.operands]
        tree = hash(
            repr(
                (
                    node.op,
                    operands,
                    node.attributes,
                    [each[1:3] for each in node.results],
                    node.trips if node.calls else 0,
                )
            )
        )
        trees |= {result.name: (tree, position) for position, result in enumerate(node.results)}
        every.append(tree)
    return sorted(every), [trees.get(output, output) for output in computation.outputs]


few_words = st.sampled_from(["p", "q"])
random_graphs = generated.modules(words=few_words, most_nodes=9)


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 4)
@given(random_graphs, st.integers(0, 999))
def test_a_renaming_and_a_valid_reordering_are_never_reported(module, seed):
    other = shuffled(module, random.Random(seed))
    verify(other)
    assert compare(module, other).changes == []


def edited(module, chooser):
    main = module.main
    nodes, position = list(main.nodes), chooser.randrange(len(main.nodes))
    node = nodes[position]
    earlier = [each.name for each in main.parameters] + [
        result.name for each in nodes[:position] for result in each.results
    ]
    port = chooser.randrange(len(node.operands) or 1)
    operand = chooser.choice([*earlier, Literal("p", "new")])
    nodes[position] = chooser.choice(
        [
            node._replace(op="other"),
            node._replace(attributes=(*node.attributes, ("z", "1"))),
            node._replace(results=tuple(each._replace(type="other") for each in node.results)),
            *([node._replace(operands=(*node.operands[:port], operand, *node.operands[port + 1 :]))] * 3),
            node._replace(operands=node.operands[::-1]),
        ]
    )
    if chooser.random() < 0.2:
        nodes[position : position + 1] = [node._replace(name="extra", results=()), node]
    outputs = main.outputs[::-1] if chooser.random() < 0.2 else main.outputs
    return module._replace(
        computations=module.computations | {module.entry: main._replace(nodes=tuple(nodes), outputs=outputs)}
    )


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 6)
@given(random_graphs, st.integers(0, 999))
def test_a_random_edit_is_always_reported(module, seed):
    assume(module.main.nodes)
    chooser = random.Random(seed)
    other = edited(module, chooser)
    assume(unfolded(other) != unfolded(module))
    comparison = compare(module, shuffled(other, chooser))
    assert comparison.changes
    kept, (merged, marks) = with_old_names(comparison), with_changes_marked(comparison)
    verify(kept)
    verify(merged)
    assert compare(kept, other).same
    assert viewed(merged, marks=marks).boxes()


@settings(max_examples=settings().max_examples // 2)
@given(generated.sources(), st.integers(0, 999))
def test_an_op_put_anywhere_in_a_generated_program_is_reported(source, seed):
    lines = source.splitlines()
    position = random.Random(seed).choice([number for number, line in enumerate(lines) if "return" in line])
    lines[position] = lines[position].replace("return ", "return jnp.sinh(") + ")"
    old, new = (traced(generated.compiled(each), f32(3), f32(3)) for each in (source, "\n".join(lines)))
    comparison = compare(old, new)
    assert ("added", "sinh") in {(change.kind, change.op) for change in comparison.changes}
    assert "grad" in source or tally(comparison) == {"added": 1}


def ops_run_by(module, nodes):
    """Each op once for every call that reaches it."""
    found = collections.Counter(node.op for node in nodes)
    for call in (call for node in nodes for call in node.calls):
        found += ops_run_by(module, module.computations[call.computation].nodes)
    return found


@pytest.mark.parametrize("seed", range(edits.KINDS))
def test_the_lists_turn_the_old_ops_into_the_new(seed):
    sources = edits.program_and_edit(random.Random(seed), seed)
    old, new = (traced(generated.compiled(each), f32(4), f32(4), stage=STAGES[seed % 2]) for each in sources)
    ops = ops_run_by(old, old.main.nodes)
    for change in compare(old, new).changes:
        if change.node and change.kind in ("added", "removed"):
            module, sign = (new, 1) if change.kind == "added" else (old, -1)
            held = {change.op: 1} if change.is_wrapper else ops_run_by(module, [change.node])
            ops.update({op: sign * number * change.times for op, number in held.items()})
        for what, before, after in change.differences:
            if what == "op":
                ops.update({before: -change.times, after: change.times})
    assert ops == ops_run_by(new, new.main.nodes)


def test_values_that_are_only_packed_in_another_order_are_listed_as_that():
    comparison = compare(*(program(body, "hlo") for body in REWRITES["order of captures"]))
    assert {change.op for change in comparison.changes} <= {"tuple", "get-tuple-element"}


@pytest.mark.parametrize("scoped", [True, False])
@pytest.mark.parametrize("train", [True, False])
def test_one_multiply_is_one_change_and_its_gradient_another(train, scoped):
    old, new = (network(edit, train=train, scoped=scoped) for edit in (unedited, lambda n, x: x * 2 if n == 5 else x))
    comparison = compare(old, new)
    assert tally(comparison) == {"added": 1 + train}
    assert changed_lines(render_text(old), render_text(with_old_names(comparison))) <= 12


@pytest.mark.parametrize("stage", STAGES[:3])
def test_the_same_change_in_every_layer_is_one_entry(stage):
    comparison = compare(network(unedited, stage), network(lambda n, x: jnp.sin(x), stage))
    assert tally(comparison) == {"added": 12}
    (entry,) = entries(comparison)
    assert all(word in entry for word in ("+ sin", "×12", "layer_0 … layer_11", "tests/compare/test_compare.py:"))
    merged, marks = with_changes_marked(comparison)
    view = viewed(merged, marks=marks)
    assert [label[:5] for label in labels(view) if label.startswith("+")] == ["+ sin"]
    assert "×12" in words(view)


@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_new_batch_size_is_one_summary_or_ignored(stage):
    old, new = network(unedited, stage), network(unedited, stage, batch=5)
    (entry,) = entries(compare(old, new))
    assert "size 2 → 5" in entry
    assert compare(old, new, ["shapes"]).same


def test_a_new_dtype_is_one_summary_and_hides_no_other_change():
    old, new = (
        program("return jnp.sin(a) * jnp.cos(b) - 2"),
        program("return jnp.sin(a) * jnp.cos(b) - 3", dtype="float16"),
    )
    summary, other = sorted(entries(compare(old, new)))
    assert "f32 → f16" in summary
    assert "2.0 → 3.0" in other
    assert not compare(old, program("return jnp.sin(a) * jnp.cos(b) - 2", dtype="float16"), ["shapes"]).same


@pytest.mark.parametrize(
    "aspect, old, new",
    [
        ("shapes", "[2]", "[3]"),
        ("layouts", "f32[2] negate", "f32[2]{0:T(8)} negate"),
        ("shardings", "negate(a)", "negate(a), sharding={replicated}"),
        ("constants", "constant(1)", "constant(2)"),
    ],
)
def test_each_aspect_is_ignored_by_its_name_alone(aspect, old, new):
    text = SMALL.replace("  ROOT", "  c = f32[] constant(1)\n  ROOT")
    for ignore in ("shapes", "layouts", "shardings", "constants"):
        assert compare(parsed(text), parsed(text.replace(old, new)), [ignore]).same == (ignore == aspect)


def test_names_are_kept_in_a_chain_with_no_scopes_or_weights():
    def chain(extra):
        def function(x):
            for number in range(200):
                x = jnp.sin(x) * 2 if number != extra else jnp.sin(x * 3) * 2
            return x

        return traced(function, f32())

    old, new = parsed(render_text(chain(None))), chain(7)
    assert changed_lines(render_text(old), render_text(new)) > 100
    assert changed_lines(render_text(old), render_text(with_old_names(compare(old, new)))) == 3


def test_a_picture_has_the_removed_op_in_its_place():
    merged, marks = with_changes_marked(
        compare(program("return jnp.exp(jnp.sin(a)) * 2"), program("return jnp.exp(a) * 3"))
    )
    assert [label for label in labels(viewed(merged, marks=marks)) if label[0] in "+−~"] == ["− sin", "~ mul"]


def test_a_picture_does_not_show_old_ops_as_new_for_being_in_a_new_call():
    comparison = compare(program("return jnp.sin(a) - b"), program("return jax.jit(lambda x: jnp.sin(x))(a) - b"))
    _, marks = with_changes_marked(comparison)
    assert list(marks.values()) == [("changed", "in a new jit")]


def test_different_dialects_say_what_to_do():
    with pytest.raises(GraphtoolError, match="--stage"):
        compare(program("return a"), program("return a", "hlo"))


def test_a_constant_that_a_dump_leaves_out_gets_a_note():
    module = parsed(SMALL.replace("parameter(0)", "constant({...})"))
    assert "cannot be seen" in report(compare(module, module))


def test_markdown_keeps_names_as_text():
    from markdown_it import MarkdownIt

    name = "a|b `c` <img> *d*"
    comparison = compare(traced(jnp.sin, f32()), traced(jax.named_scope(name)(lambda x: jnp.cos(jnp.sin(x))), f32()))
    html = MarkdownIt().enable("table").render(report_markdown(DiffReport(comparison)))
    assert "<td><code>a|b `c` &lt;img&gt; *d*</code></td>" in html
    assert html.partition("</table>")[0].count("<td>") == 5


@pytest.mark.parametrize("stage", STAGES[1:])
@pytest.mark.parametrize("name", zoo.PROGRAMS)
def test_native_text_reads_back_as_the_same_graph(name, stage):
    function, arguments = zoo.PROGRAMS[name]
    module, native = exported(function, *arguments, stage=stage, keep_native=True)[:2]
    assert report(compare(parsed(native), module)) == "No changes.\n"


@pytest.mark.parametrize("stage", STAGES[:3])
def test_the_layer_that_went_is_told_by_its_weights(stage):
    def chain(skipped):
        def function(layers, x):
            for number, (weight, bias) in enumerate(layers):
                x = x if number == skipped else x + jnp.tanh((x - x.mean()) @ weight + bias)
            return x

        return traced(function, [(f32(4, 4), f32(4))] * 20, f32(2, 4), stage=stage)

    comparison = compare(chain(None), chain(5))
    assert set(tally(comparison)) == {"removed"}
    (matmul,) = (change.node for change in comparison.changes if "dot" in change.op)
    assert "layers[5][0]" in matmul.operands


@pytest.mark.parametrize("stage", STAGES[:3])
def test_ignoring_shapes_does_not_hide_where_a_slice_starts(stage):
    assert not compare(program("return a[0:2]", stage), program("return a[1:3]", stage), ["shapes"]).same


def test_a_pictures_digest_follows_its_edges_and_not_the_order_of_its_boxes():
    def digest(body):
        return digest_of(viewed(program(body)), Style())

    assert digest("s = jnp.sin(a); t = jnp.cos(a); return s - t") == digest(
        "t = jnp.cos(a); s = jnp.sin(a); return s - t"
    )
    assert digest("s = jnp.sin(a); t = jnp.cos(a); return s - t") != digest(
        "s = jnp.sin(a); t = jnp.cos(a); return t - s"
    )


def test_the_order_of_a_meshs_devices_and_a_policys_names_are_changes():
    def placed(devices):
        sharding = jax.NamedSharding(jax.sharding.Mesh(devices, "d"), jax.P("d"))
        return traced(lambda x: jax.lax.with_sharding_constraint(x, sharding), f32(4))

    def saving(name):
        policies = jax.checkpoint_policies
        policy = policies.save_from_both_policies(policies.dots_saveable, policies.save_only_these_names(name))
        return traced(jax.checkpoint(jax.numpy.sin, policy=policy), f32(4))

    assert not compare(placed(jax.devices()), placed(jax.devices()[::-1])).same
    assert [compare(saving("a"), saving(name)).same for name in "ab"] == [True, False]
