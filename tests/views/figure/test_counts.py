"""An op that is not drawn is counted in the box that it has most to do with."""

from collections import Counter

import jax
import pytest
from jax import lax

from graphtool.program.program import Program
from graphtool.views.figure.stream import Stream
from tests.helpers.figures import figure_of_any_size, overview, title_of
from tests.helpers.support import f32, traced

ARGUMENTS = {"first": f32(4, 8), "second": f32(8, 8), "third": f32(8, 3)}, f32(2, 4)


def model(params, x, extra=""):
    if extra == "from the input":
        lax.cos(x)
    if extra == "from nothing":
        lax.iota("float32", 3)
    x = lax.tanh(x @ params["first"])
    shared = lax.abs(params["second"])
    x = x @ shared
    if extra == "from an activation":
        lax.cos(lax.exp(x))
    x = lax.sin(x)
    if extra == "from a weight that two read":
        shared = lax.neg(shared)
    return lax.tanh(x @ shared) @ params["third"]


def training_step(params, x, extra=""):
    if extra:
        lax.iota("float32", 3)
    gradients = jax.grad(lambda params: model(params, x).sum())(params)
    return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, params, gradients)


def counts(module):
    """By the place and the title of each box."""
    boxes = overview(figure_of_any_size(module)).parts
    return Counter({(place, title_of(box)): box.ops for place, box in enumerate(boxes)})


def added(function, extra):
    plain = counts(traced(lambda params, x: function(params, x), *ARGUMENTS))
    more = counts(traced(lambda params, x: function(params, x, extra), *ARGUMENTS))
    assert plain.keys() == more.keys()
    return more - plain


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("from the input", {(1, "first"): 1}),
        ("from nothing", {(1, "first"): 1}),
        ("from an activation", {(3, "second"): 2}),
        ("from a weight that two read", {(5, "second"): 1}),
    ],
)
def test_an_op_goes_with_its_reader_or_else_its_source(extra, expected):
    assert added(model, extra) == expected


def test_in_training_an_op_with_neither_goes_with_the_update():
    assert [(title, number) for (_, title), number in added(training_step, "from nothing").items()] == [("update", 1)]


def test_a_result_that_is_not_drawn_is_not_housed_as_well():
    stream = Stream(Program(traced(lambda params, x: (model(params, x), lax.iota("int32", 3)), *ARGUMENTS)).graph, {})
    (result,) = stream.other_results
    assert result not in stream.with_housed(stream.ops)
