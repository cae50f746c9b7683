"""Each cost rule, held against XLA's own analysis, and what is built on the rules."""

import json
import xml.etree.ElementTree as ET
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from jax import lax

import graphtool
from graphtool.analyses.stats import Stats
from graphtool.cli.explorer.commands import Session
from graphtool.cli.explorer.describing import facts
from graphtool.ir.types import bytes_of
from graphtool.renderers.reports.stats import stats_json, stats_text
from graphtool.rules.budgets import Budget, breaches
from graphtool.support.units import bytes_text
from sample_programs import transformer
from tests.helpers.commands import refused, run
from tests.helpers.costs import ours, xla
from tests.helpers.support import STAGES, exported, f32, i32, op_counts, text_of, traced, viewed, write
from tests.programs import zoo

M = f32(12, 20)
POOL = (1, 2, 3, 1), (1, 2, 1, 1), "SAME"


GATHER = lax.GatherDimensionNumbers((1,), (0,), (0,))
SCATTER = lax.ScatterDimensionNumbers((1,), (0,), (0,))
RULES = {
    **{name: (getattr(lax, name), M, M) for name in ("add", "div", "max", "lt", "pow", "atan2", "rem")},
    **{name: (getattr(lax, name), M) for name in ("neg", "exp", "log1p", "tanh", "rsqrt", "floor", "sin")},
    "select": (lax.select, jax.ShapeDtypeStruct((9,), bool), f32(9), f32(9)),
    "clamp": (lax.clamp, M, M, M),
    "convert": (lambda x: x.astype("bfloat16"), M),
    "bitcast_convert": (lambda x: lax.bitcast_convert_type(x, "int32"), M),
    "reduce_precision": (lambda x: lax.reduce_precision(x, 5, 3), M),
    "reshape": (jnp.ravel, M),
    "broadcast": (lambda x: lax.broadcast(x, (3,)), M),
    "concatenate": (lambda x, y: lax.concatenate([x, y], 1), M, M),
    "pad": (lambda x, y: lax.pad(x, y, [(1, 2, 1), (0, 0, 0)]), M, f32()),
    "rev": (lambda x: lax.rev(x, (0,)), M),
    "slice": (lambda x: lax.slice(x, (1, 1), (4, 5)), M),
    "dynamic_slice": (lambda x, i: lax.dynamic_slice(x, (i, i), (2, 3), allow_negative_indices=False), M, i32()),
    "dynamic_update_slice": (
        lambda x, y, i: lax.dynamic_update_slice(x, y, (i, i), allow_negative_indices=False),
        M,
        f32(2, 3),
        i32(),
    ),
    "gather": (lambda x, i: lax.gather(x, i, GATHER, (1, 20), mode="promise_in_bounds"), M, i32(5, 1)),
    "scatter": (lambda x, i, y: lax.scatter(x, i, y, SCATTER), M, i32(5, 1), f32(5, 20)),
    "scatter_add": (lambda x, i, y: lax.scatter_add(x, i, y, SCATTER), M, i32(5, 1), f32(5, 20)),
    "dot": (jnp.dot, M, f32(20, 7)),
    "dot of vectors": (jnp.dot, f32(20), f32(20)),
    "outer product": (lambda x, y: lax.dot_general(x, y, (((), ()), ((), ()))), f32(4), f32(5)),
    "batched dot": (
        lambda x, y: lax.dot_general(x, y, (((3, 1), (1, 2)), ((0,), (0,)))),
        f32(2, 3, 4, 5),
        f32(2, 5, 3, 6),
    ),
    "fft": (lambda x: lax.fft(x, "fft", (8, 20)), jax.ShapeDtypeStruct((3, 8, 20), "complex64")),
}
NEWER = {"one_minus_square": 1, "log2": 1, "fma": 3, "fmuladd": 3}
# JAX lowers these to several ops, or adds a constant, or changes only a layout. So only the FLOPs can agree.
COMPOUND_RULES = {
    "transpose": (jnp.transpose, M),
    "square": (lax.square, M),
    "logistic": (lax.logistic, M),
    **{f"power {n}": (partial(lax.integer_pow, y=n), M) for n in (2, 3, 7, 8, -2)},
    "sum": (lambda x: x.sum(1), M),
    "max of all": (jnp.max, M),
    "own reducer": (lambda x: lax.reduce(x, 1.0, lambda a, b: jnp.tanh(a * b) + a, (0,)), M),
    "argmax": (lambda x: lax.argmax(x, 1, "int32"), M),
    "sort": (lax.sort, i32(12, 20)),
    "top_k": (lambda x: lax.top_k(x, 3), M),
    "tanh's gradient": (lambda x, g: jax.vjp(jnp.tanh, x)[1](g), M, M),
    **{name: (getattr(lax, name), *[M] * arity) for name, arity in NEWER.items() if hasattr(lax, name)},
    "pool": (lambda x: lax.reduce_window(x, -jnp.inf, lax.max, *POOL), f32(2, 8, 9, 3)),
    "pool's gradient": (
        lambda x, g: jax.vjp(lambda v: lax.reduce_window(v, -jnp.inf, lax.max, POOL[0], POOL[1], "VALID"), x)[1](g),
        f32(2, 8, 9, 3),
        f32(2, 4, 7, 3),
    ),
}


@pytest.mark.parametrize("name", [*RULES, *COMPOUND_RULES])
def test_a_rule_gives_xlas_count(name):
    function, *arguments = RULES.get(name) or COMPOUND_RULES[name]
    wanted = xla(function, *arguments)
    for stage in STAGES[:3]:
        total = ours(function, *arguments, stage=stage).total
        compared = 3 if name in RULES else 2
        assert (list(total[:compared]), total.unknown) == (wanted[:compared], set()), stage


@pytest.mark.parametrize(
    ("function", "arguments", "tolerance"),
    [
        (partial(lax.linalg.cholesky, symmetrize_input=False), [f32(3, 300, 300)], 0.05),
        (partial(lax.linalg.triangular_solve, left_side=True), [f32(30, 30), f32(30, 4)], 0),
        (lambda key: jax.random.bits(key, (5000,)), [jax.eval_shape(jax.random.key, 0)], 0.1),
    ],
)
def test_rules_for_what_the_cpu_does_in_a_library_or_a_loop(function, arguments, tolerance):
    wanted = xla(function, *arguments, platform="tpu")[0]
    assert ours(function, *arguments).flops == pytest.approx(wanted, rel=tolerance)


@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_sum_adds_each_element_once(stage, reverse):
    running = partial(lax.cumsum, axis=1, reverse=reverse)
    assert ours(running, M, stage=stage).flops == xla(lambda x: x.sum(1), M)[0]


def test_a_running_log_sum_costs_its_steps():
    steps = f32(12, 19)
    assert list(ours(partial(lax.cumlogsumexp, axis=1), M).total[:2]) == xla(jnp.logaddexp, steps, steps)[:2]


@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_window_over_a_whole_axis_is_a_reduction(stage):
    def widest(padding):
        return lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (1, 2 * padding + 1), (1, 1), "SAME")

    x = np.random.default_rng(0).normal(size=M.shape).astype("float32")
    np.testing.assert_array_equal(widest(19)(x), np.broadcast_to(x.max(1, keepdims=True), x.shape))
    assert ours(widest(19), M, stage=stage).flops == xla(lambda x: x.max(1), M)[0]
    assert ours(widest(18), M, stage=stage).flops == xla(widest(18), M)[0]


@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_window_over_two_whole_axes_is_a_reduction(stage):
    def widest(x):
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 7, 9), (1, 1, 1), "SAME")

    assert ours(widest, f32(3, 4, 5), stage=stage).flops == xla(lambda x: x.max((1, 2)), f32(3, 4, 5))[0]


@pytest.mark.skipif(not hasattr(lax, "polynomial"), reason="this JAX has no polynomial")
def test_a_polynomial():
    def function(x, *coefficients):
        return lax.polynomial(x, coefficients)

    assert ours(function, *[M] * 5).flops == xla(function, *[M] * 5)[0]


@given(st.data())
def test_convolutions_give_xlas_count(data):
    rank, groups = data.draw(st.integers(1, 2)), data.draw(st.integers(1, 2))

    def each_axis(least, most):
        return data.draw(st.tuples(*[st.integers(least, most)] * rank))

    image, kernel, is_last = each_axis(1, 9), each_axis(1, 4), data.draw(st.booleans())
    spatial, by_batch = "HW"[:rank], data.draw(st.booleans())
    function = partial(
        lax.conv_general_dilated,
        window_strides=each_axis(1, 3),
        padding=list(zip(each_axis(0, 3), each_axis(-1, 3), strict=True)),
        lhs_dilation=each_axis(1, 3),
        rhs_dilation=each_axis(1, 2),
        dimension_numbers=(f"N{spatial}C", f"{spatial}IO", f"N{spatial}C") if is_last else None,
        **{"batch_group_count" if by_batch else "feature_group_count": groups},
    )
    inner = 4 if by_batch else 4 // groups
    arguments = (f32(2, *image, 4), f32(*kernel, inner, 6)) if is_last else (f32(2, 4, *image), f32(6, inner, *kernel))
    assume(jax.eval_shape(function, *arguments).size)
    wanted = xla(function, *arguments)[0]
    assert [ours(function, *arguments, stage=stage).flops for stage in STAGES[:3]] == [wanted] * 3


@pytest.mark.parametrize("stage", STAGES)
def test_a_training_step_is_within_two_percent(stage):
    arguments = jax.eval_shape(partial(transformer.train_inputs, 2))
    export = exported(transformer.train, *arguments, stage=stage)
    stats = Stats(export.module)
    assert stats.flops == pytest.approx(xla(transformer.train, *arguments)[0], rel=0.02)
    assert stats.ops == op_counts(export.module)
    for key in (lambda site: site.line, lambda site: site.scope):
        assert sum(cost.flops for cost in stats.costs.by(key).values()) == stats.flops
    if stage == "optimized":
        assert stats.flops == pytest.approx(export.module.report.figures["flops"], rel=0.02)
        assert stats.input_bytes == export.module.report.figures["input_bytes"]
        assert stats.memory.estimate.bytes == pytest.approx(export.module.report.figures["peak_bytes"], rel=0.25)


def test_what_a_gradient_drops_costs_nothing():
    gradient = jax.grad(lambda x, w: jax.jit(lambda a: (a @ w, a @ w.T))(x)[0].sum())
    assert ours(gradient, f32(30, 30), f32(30, 30)).flops == xla(gradient, f32(30, 30), f32(30, 30))[0]


def nested(x):
    return lax.fori_loop(0, 3, lambda _, c: lax.scan(lambda d, _: (d @ d, None), c, None, 5)[0], x)


def halving(x):
    return lax.while_loop(lambda c: c[0, 0] > 1, lambda c: c @ x, x)


@pytest.mark.parametrize("stage", STAGES)
def test_loops_and_branches(stage):
    product = 2 * 40**3
    assert ours(nested, f32(40, 40), stage=stage).flops == pytest.approx(15 * product, rel=1e-3)
    unbounded = ours(halving, f32(40, 40), stage=stage)
    assert [op.rpartition(".")[2] for op in unbounded.total.unknown] == ["while"]
    assert "trips are not known" in stats_text(unbounded, ".")
    branching = ours(lambda x: lax.cond(x[0, 0] > 0, lambda: x @ x, lambda: x @ x @ x), f32(40, 40), stage=stage)
    assert branching.flops == pytest.approx(2 * product, rel=1e-3)


def test_what_has_no_rule_or_no_size_is_unknown_and_not_zero():
    report = json.loads(stats_json(ours(zoo.mystery, f32(3))))
    assert (report["flops"], report["bytes_moved"], report["unknown_ops"]) == (None, None, ["mystery"])
    symbolic = Stats(graphtool.trace(jnp.sin, shape="f32[b]")._module)
    assert (symbolic.flops, symbolic.input_bytes, symbolic.peak_bytes, symbolic.total.unknown) == (
        None,
        None,
        None,
        {"sin"},
    )


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float8_e4m3fn", "complex64", "uint32"])
def test_sizes_are_numpys(dtype):
    assert ours(lambda x: x, jax.ShapeDtypeStruct((3, 5), dtype)).input_bytes == np.zeros((3, 5), dtype).nbytes


def test_other_sizes():
    assert [bytes_of(each) for each in ("i4[7]", "key<fry>[3]", "Ref{f32[2]}", "(f32[<=4], token[])", "f32[?]")] == [
        4,
        24,
        8,
        16,
        None,
    ]


@pytest.mark.parametrize("stage", STAGES[:3])
def test_the_peak_is_where_most_is_live(stage):
    def function(x):
        wide = lax.concatenate([x] * 10, 0)
        both = jax.jit(lambda v: lax.exp(v) + v)(wide)
        return lax.sin(both[:1000])

    stats = ours(function, f32(1000), stage=stage)
    assert stats.peak_bytes == 4000 + 3 * 40_000
    assert (stats.memory.peak.at.node.op.rpartition(".")[2], stats.memory.peak.at.site.line.line) == (
        "add",
        function.__code__.co_firstlineno + 2,
    )


def test_a_value_that_a_loop_stacks_is_among_the_largest():
    def function(x):
        return lax.scan(lambda c, _: (jnp.sin(c), (c, jnp.tile(c, 2))), x, None, 7)[1][0]

    for stage in STAGES:
        assert ours(function, M, stage=stage).largest[0].bytes == 7 * 12 * 20 * 4, stage


def test_a_line_with_a_lambda_is_one_row():
    assert len(json.loads(stats_json(ours(halving, f32(2, 2))))["lines"]) == 1


@pytest.mark.parametrize("name", zoo.PROGRAMS)
def test_every_program_has_a_report_and_a_shaded_view(name):
    function, arguments = zoo.PROGRAMS[name]
    for stage in ("jaxpr", "hlo"):
        stats = ours(function, *arguments, stage=stage)
        assert stats.peak_bytes >= stats.input_bytes
        assert json.loads(stats_json(stats))["ops"] == op_counts(stats.module)
        assert "peak memory" in stats_text(stats, ".")
        assert viewed(stats.module, colour_by="bytes").legend


@pytest.mark.parametrize("stage", STAGES)
def test_the_hottest_box_has_the_cost_of_all_its_trips(stage):
    view = viewed(traced(nested, f32(40, 40), stage=stage), colour_by="flops")
    (hottest,) = [box for box in view.boxes() if box.shade == "heat-5"]
    assert "dot" in text_of(hottest)
    assert "1.92 MFLOP" in text_of(hottest)


def test_what_is_folded_into_a_loop_is_counted_once():
    module = traced(zoo.PROGRAMS["rnn"][0], *zoo.PROGRAMS["rnn"][1])
    assert bytes_text(Stats(module).total.bytes) in viewed(module, colour_by="bytes").legend[0].text


def test_the_legend_is_drawn_and_changes_the_digest():
    graph = graphtool.trace(nested, f32(40, 40))
    plain, shaded = (graph.render("svg", color_by=each) for each in ("kind", "flops"))
    assert "Share of the FLOPs, 1.92 MFLOP in all" in "".join(ET.fromstring(shaded).itertext())
    assert plain[-60:] != shaded[-60:]
    assert "1.92 MFLOP" in graph.render("html")


def test_the_explorer_and_a_diff_show_the_same_numbers():
    session = Session(exported(nested, f32(40, 40)))
    assert dict(facts(session.program, session.search.for_words("scan")[0]))["cost"].startswith("1.92 MFLOP")
    report = graphtool.diff(*(graphtool.trace(each, f32(10, 10)) for each in (lambda x: x @ x, lambda x: x @ x @ x)))
    assert str(report).splitlines()[1] == "FLOPs: 4 kFLOP (+2 kFLOP, 100.0%); peak memory: 1.17 KiB (+400 B, 50.0%)"
    assert json.loads(report.render("json"))["cost"]["new"]["flops"] == 4000


@pytest.mark.parametrize(
    ("budget", "is_broken"),
    [
        *((Budget(max_flops=2100 - less), less) for less in (0, 1)),
        *((Budget(max_ops=3 - less), less) for less in (0, 1)),
        *((Budget(max_peak_bytes=800 - less), less) for less in (0, 1)),
        *((Budget(forbid=(word,)), True) for word in ("bf16", "bfloat16", "dot", "dot_*", "*callback*")),
        *((Budget(forbid=(word,)), False) for word in ("f16", "f64", "exp")),
    ],
)
def test_budgets(budget, is_broken):
    def function(x):
        jax.debug.print("{}", x.astype("bfloat16"))
        return lax.dot(x, x)

    assert bool(list(breaches(traced(function, f32(10, 10)), budget))) == is_broken


def test_an_unknown_cost_does_not_pass_a_budget():
    (breach,) = breaches(traced(halving, f32(2, 2)), Budget(max_flops=10**12))
    assert "while is unknown" in breach.problem


def test_the_commands(folder):
    write("model.py", "def f(x):\n    y = x + 1\n    return y @ y\n")
    config = '[targets.f]\ntarget = "model:f"\nshape = "f32[10,10]"\nmax-flops = {}\nmax-peak-bytes = "1MiB"\n'
    write("graphtool.toml", config.format("1e3"), header="")
    report = run("check", "--update", status=1).stdout
    assert report.index("model.py:4") < report.index("model.py:3")
    assert "1 over budget" in report
    assert "file=model.py,line=4" in run("check", status=1, GITHUB_ACTIONS="true").stdout
    write("graphtool.toml", config.format("2100"), header="")
    assert "1 target within budget" in run("check").stdout
    assert "XLA: 2.1 kFLOP" in run("stats", "f", "--stage", "optimized").stdout
    write("graphtool.toml", config.format('"lots"'), header="")
    assert "max-flops must be a number" in refused("check")
