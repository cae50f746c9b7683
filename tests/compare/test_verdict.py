"""Programs that differ are told apart, however little of the difference a graph's readable text shows."""

import dataclasses
import enum
import functools
import itertools
import logging
import random
import time
import warnings

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive

from graphtool.compare.verdict import compare
from graphtool.renderers.json import render_json
from graphtool.renderers.text import render_text
from tests.helpers.committing import entries
from tests.helpers.support import STAGES, f32, nodes, parsed, traced
from tests.programs import edits, generated


def compared(old, new, *arguments, **options):
    """Through a saved graph, as `check` does."""
    return compare(parsed(render_text(traced(old, *arguments, **options))), traced(new, *arguments, **options))


def by_path(tree):
    return {jax.tree_util.keystr(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def give_other_values(old, new):
    """By running both, with arguments passed by name and results read by name."""
    values = np.random.default_rng(0).normal(size=(2, 4)).astype("float32")
    one, other = (by_path(jax.jit(each)(a=jnp.asarray(values[0]), b=jnp.asarray(values[1]))) for each in (old, new))
    return any(not np.array_equal(one[path], other[path], equal_nan=True) for path in one.keys() & other.keys())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(edits.SEEDS))
def test_generated_programs_that_give_other_values_differ(seed):
    chooser = random.Random(seed)
    stage, sources = STAGES[seed % 3], edits.program_and_edit(chooser, seed)
    old, new = map(generated.compiled, sources)
    graphs = [traced(each, f32(4), f32(4), stage=stage) for each in (old, new, generated.compiled(sources[0]))]
    assert compare(graphs[0], graphs[2]).same
    # Running is slow, so beyond the first edit of each kind it is done only where `diff` has seen nothing.
    is_same = compare(graphs[0], graphs[1]).same
    if is_same or seed < edits.KINDS:
        assert give_other_values(old, new) != is_same


@pytest.mark.parametrize("stage", STAGES[:3])
def test_operands_of_a_shard_map_whose_specs_repeat_keep_their_order(stage):
    mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 2), ("x", "y"))
    specs = {"in_specs": (jax.P("x"), jax.P("y")) * 2, "out_specs": jax.P(("x", "y"))}
    sharded = functools.partial(jax.shard_map, mesh=mesh, check_vma=False, **specs)

    def old(a, b, c, d):
        return sharded(lambda a, b, c, d: a * b - c * d)(a, b, c, d)

    def new(a, b, c, d):
        return sharded(lambda b, a, d, c: a * b - c * d)(b, a, d, c)

    assert not compared(old, new, *[f32(4)] * 4, stage=stage).same


@pytest.mark.parametrize("donated, is_same", [((0, 2), False), ((0, 1, 2, 3), True)])
def test_operands_keep_their_order_if_only_some_are_donated(donated, is_same):
    def old(a, b, c, d):
        return jax.jit(lambda a, b, c, d: a * b - c * d, donate_argnums=donated)(a, b, c, d)

    def new(a, b, c, d):
        return jax.jit(lambda b, a, d, c: a * b - c * d, donate_argnums=donated)(b, a, d, c)

    assert compared(old, new, *[f32(4)] * 4).same == is_same


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("draw", [jax.random.normal, jax.random.split, lambda key: jax.random.gamma(key, 2.0)])
def test_the_threefry_setting_counts_where_bits_are_drawn(draw, simplify):
    def old(key):
        return draw(key)

    new, key = jax.threefry_partitionable(False)(old), jax.random.key(0)
    comparison = compared(old, new, key, simplify=simplify)
    assert {each.what for change in comparison.changes for each in change.differences} == {
        "context.threefry_partitionable"
    }


def test_the_threefry_setting_is_no_change_where_nothing_is_drawn():
    def old(x):
        return jax.nn.softmax(jax.nn.relu(x))

    assert compared(old, jax.threefry_partitionable(False)(old), f32(3)).same


def test_every_setting_that_jax_gives_an_equation_is_a_change():
    def context():
        return jax.make_jaxpr(lambda x: jax.random.bits(x))(jax.random.key(0)).eqns[0].ctx

    managers = {"xla_metadata": lambda: set_xla_metadata(fused="no")}
    for name in dir(jax):
        if isinstance(value := jax.config.values.get(f"jax_{name}"), bool) and name != "no_tracing":
            managers[name] = functools.partial(getattr(jax, name), not value)
    carried, usual = [], context()
    for name, manager in managers.items():
        with warnings.catch_warnings(action="ignore"), manager():
            if name != "no_execution" and context() is not usual:
                carried.append(name)
    assert len(carried) >= 3

    def draw(key):
        return jax.random.bits(key)

    for name in carried:
        assert not compared(draw, managers[name]()(draw), jax.random.key(0)).same, name


class Opaque:
    def __init__(self, held):
        self.held = held

    def __repr__(self):
        return "Opaque"

    def scale(self, x):
        return x * self.held


@dataclasses.dataclass(frozen=True)
class Window:
    origin: int


def nested(value):
    return functools.reduce(lambda inner, _: (inner,), range(20), value)


def table(number):
    return np.where(np.arange(5000) == 2500, number, 0.0)


def holding(value):
    primitive = Primitive("holder")
    primitive.def_abstract_eval(lambda x, **_: x)
    return lambda x: primitive.bind(x, setting=value)


def calling(callback):
    return lambda x: jax.pure_callback(callback, x, x)


def multiplying(by):
    return lambda x: x * by


def in_ffi(value):
    return lambda x: jax.ffi.ffi_call("lookup", x)(x, setting=value)


HIDDEN = {
    "element of an array": lambda n: in_ffi(table(n)),
    "last bit of an array": lambda n: in_ffi(np.array([1 + n * 2e-16])),
    "spaces in bytes": lambda n: in_ffi(b"a" + b" " * n),
    "entry called origin": lambda n: in_ffi({"origin": n}),
    "field called origin": lambda n: holding(Window(n)),
    "object with a repr": lambda n: holding(Opaque(n)),
    "program in an object": lambda n: holding(Opaque(jax.make_jaxpr(lambda x: x * table(n))(1.0))),
    "number beside a program": lambda n: holding((jax.make_jaxpr(jnp.sin)(1.0), n)),
    "type of a key": lambda n: holding(Opaque({(1, "1")[n - 1]: 0})),
    "deep tuple": lambda n: holding(nested(n)),
    "value of an enum": lambda n: holding(enum.IntEnum("Mode", {"FAST": n}).FAST),
    "array that a callback closes over": lambda n: calling(multiplying(table(n)[2499:2502])),
    "object of a callback": lambda n: calling(Opaque(n).scale),
    "default of a callback": lambda n: calling(lambda x, by=n: x * by),
    "body of a callback": lambda n: calling([lambda x: x + 2, lambda x: x * 2][n - 1]),
    "text for a print's callback": lambda n: lambda x: jax.debug.print("{} {}", x, "ab"[n - 1]),
    "text for a logger": lambda n: lambda x: jax.debug.callback(print, x, "ab"[n - 1]),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_no_attribute_is_compared_by_a_lossy_text(name):
    for stage in ("jaxpr", "hlo") if "callback" in name or "array" in name else ("jaxpr",):
        verdicts = [compared(HIDDEN[name](1), HIDDEN[name](n), f32(3), stage=stage).same for n in (1, 2)]
        assert verdicts == [True, False]


def test_numpys_print_options_are_no_change():
    with np.printoptions(precision=2, threshold=3):
        old = traced(in_ffi(np.arange(9) / 7), f32(3))
    assert compare(old, traced(in_ffi(np.arange(9) / 7), f32(3))).same


def test_an_object_that_holds_itself_is_compared():
    def looped(number):
        value = Opaque([number])
        value.held += [value, value]
        return holding(value)

    assert [compared(looped(1), looped(n), f32(3)).same for n in (1, 2)] == [True, False]


def test_a_callbacks_names_and_comments_are_no_change():
    def double(x):
        return np.asarray(x) * 2

    def twice(values: np.ndarray):
        """Documented."""
        return np.asarray(values) * 2  # and commented

    assert compared(calling(double), calling(twice), f32(3)).same


def test_the_state_of_a_logger_or_of_a_librarys_check_is_no_change():
    def logged():
        logger = Opaque(time.time_ns())
        log = functools.partial(print, logger, logging.getLogger("training"))
        return lambda x: (jax.debug.callback(logger.scale, x), jax.debug.callback(log, x), eqx.error_if(x, x[0], "no"))

    old = traced(logged(), f32(3))
    assert compare(old, traced(logged(), f32(3))).same


@pytest.mark.parametrize("last, is_same", [(1, True), (0, False)])
def test_an_index_map_counts_and_its_helpers_name_does_not(last, is_same):
    def blocks(name, last):
        def helper(i):
            return last - i

        def kernel(source, out):
            out[...] = source[...] * 2

        helper.__name__ = name
        spec = pl.BlockSpec((2, 4), lambda i: (jax.jit(helper)(i), 0))
        return lambda x: pl.pallas_call(kernel, x, grid=(2,), in_specs=[spec], out_specs=spec, interpret=True)(x)

    assert compared(blocks("row", 1), blocks("block", last), f32(4, 4)).same == is_same


def test_a_plain_program_has_no_added_attribute():
    module = traced(lambda x: {"y": jax.nn.gelu(x @ x), "z": (jnp.sort(x), jnp.cumsum(x))}, f32(3, 3))
    assert not module.attributes
    assert not [key for node in nodes(module) for key, _ in node.attributes if "." in key]
    assert parsed(render_json(module)) == module


INTERFACES = {
    "a key means another value": ("a, b: {'loss': a, 'norm': b}", "a, b: {'acc': a, 'loss': b}", "result.loss"),
    "arguments swapped": ("a, b: a - b", "b, a: b - a", "input a"),
    "the other argument is read": ("a, b: a * 2", "a, b: b * 2", ""),
    "a name is no longer read": ("a, b: a * 2", "b, a: b * 2", "input a"),
    "tuple to dict": ("a, b: (a, b)", "a, b: {'x': a, 'y': b}", "tree"),
    "tuple to list": ("a, b: (a, b)", "a, b: [a, b]", "tree"),
    "array to tuple": ("a, b: a + b", "a, b: (a + b,)", "tree"),
    "other nesting": ("a, b: ((a, b), a)", "a, b: (a, (b, a))", "tree"),
    "other groups": ("a, b: dict(p=dict(x=a, y=b), q=dict(z=a))", "a, b: dict(p=dict(x=a), q=dict(y=b, z=a))", "tree"),
    "a None more": ("a, b: (a, b)", "a, b: (a, b, None)", "tree"),
    "dict to named tuple": ("a, b: {'x': a, 'y': b}", "a, b: namedtuple('P', 'x y')(a, b)", "tree"),
    "beside an effect": (
        "a, b: jax.debug.print('', ordered=True) or {'loss': a, 'norm': b}",
        "a, b: jax.debug.print('', ordered=True) or {'acc': a, 'loss': b}",
        "result.loss",
    ),
    "a key means another subtree": (
        "a, b: {'m': {'x': a}, 'n': {'y': b}}",
        "a, b: {'l': {'x': a}, 'm': {'y': b}}",
        "result.m",
    ),
    "another string": ("a, b: (a, 'sum')", "a, b: (a, 'mean')", "tree"),
    "renamed key": ("a, b: {'loss': a, 'norm': b}", "a, b: {'loss': a, 'the peak.': b}", None),
    "renamed arguments": ("a, b: a - b", "x, y: x - y", None),
    "renamed unused argument": ("a, b: -a", "a, c: -a", None),
    "variadic arguments": ("a, b: a - b", "*args: args[0] - args[1]", None),
    "renamed class": ("a, b: namedtuple('P', 'x y')(a, b)", "a, b: namedtuple('Q', 'u v')(a, b)", None),
}


def function(text):
    return generated.compiled(f"from collections import namedtuple\nf = lambda {text}")


@pytest.mark.parametrize("name, stage", list(itertools.product(INTERFACES, STAGES)))
def test_what_a_name_means_and_how_values_nest_count(name, stage):
    old, new, words = INTERFACES[name]
    comparison = compared(function(old), function(new), f32(3), f32(3), stage=stage)
    assert comparison.same == (words is None)
    assert (words or "") in "\n".join(entries(comparison))
    assert "no single op" not in "".join(entries(comparison))


@pytest.mark.parametrize("stage", STAGES[:3])
def test_the_tree_of_the_inputs_counts_and_its_keys_do_not(stage):
    def graph(text, *arguments):
        return traced(function(text), *arguments, stage=stage)

    old = graph("p: p['b'] - p['w']", {"b": f32(), "w": f32()})
    assert compare(old, graph("q: q['bias'] - q['kernel']", {"bias": f32(), "kernel": f32()})).same
    assert not compare(old, graph("p: p['a'] - p['b']", {"a": f32(), "b": f32()})).same
    assert not compare(old, graph("p: p[0] - p[1]", [f32(), f32()])).same
    assert not compare(old, graph("b, w: b - w", f32(), f32())).same


def test_a_key_that_moved_has_an_entry_that_names_both_values():
    old, new = function("x: {'loss': x.sum(), 'norm': x.max()}"), function("x: {'acc': x.sum(), 'loss': x.max()}")
    assert sorted(entries(compared(old, new, f32(3)))) == [
        "+ output result.acc  f32[]",
        "- output result.norm  f32[]",
        "> output result.loss  now reads reduce_max, not reduce_sum",
    ]


def test_an_added_result_explains_its_tree():
    comparison = compared(function("x: [x, -x]"), function("x: [x, -x, x]"), f32(3))
    assert [(each.kind, each.name) for each in comparison.changes] == [("added", "result[2]")]


@pytest.mark.parametrize("reduction, is_same", [("sum", True), ("mean", False)])
def test_a_static_field_of_a_result_counts(reduction, is_same):
    class Loss(eqx.Module):
        value: jax.Array
        reduction: str = eqx.field(static=True)

    assert compared(lambda x: Loss(x, "sum"), lambda x: Loss(x, reduction), f32(3)).same == is_same


def test_a_static_integer_in_the_result_counts_unless_shapes_are_ignored():
    class Counted(eqx.Module):
        value: jax.Array
        step: int = eqx.field(static=True)

    old, new = (traced(lambda x, step=step: Counted(x, step), f32(2)) for step in (3, 4))
    assert not compare(old, new).same
    assert compare(old, new, ["shapes"]).same


def test_donation_counts_after_simplifying():
    old, new = (traced(jax.jit(jnp.sin, donate_argnums=each), f32(2), simplify=True) for each in ((), 0))
    assert not compare(old, new).same
