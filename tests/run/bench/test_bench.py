"""`bench`. No test depends on how long anything took, or on which engine won."""

import json
import re
import sys
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from graphtool.errors import GraphtoolError
from graphtool.exporters.options import ExportOptions, Hardware
from graphtool.renderers.reports.sweep_plot import sweep_svg
from graphtool.renderers.reports.timings import timings_text
from graphtool.run.bench import agreement
from graphtool.run.bench.contestant import Entrant
from graphtool.run.bench.engines.engine import compilations
from graphtool.run.bench.engines.lineup import Lineup
from graphtool.run.bench.engines.records import BenchMachine, CallResults
from graphtool.run.bench.results import BenchReport, Floor, Row, Samples, Series, Sweep
from graphtool.run.bench.rounds import _Heat, _Lane, parse_sweep, run_bench
from graphtool.support.units import seconds_text
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.shapes import parse_shape
from graphtool.usercode.trace_options import TraceOptions
from sample_programs import summing
from tests.helpers.commands import refused, run
from tests.helpers.support import ROOT, write

X = np.arange(1, 5, dtype=np.float32)


def lineup_of(function, *shapes, inputs=None, sizes={}, platform="cpu", **options):  # noqa: B006
    chosen = TraceOptions(tuple(map(parse_shape, shapes)), inputs="m:inputs" if inputs else "", **options)
    lineup = Lineup(function, "f", inputs, chosen, Hardware(platform), FrameMaker())
    lineup.load(sizes, 3)
    return lineup


def results(lineup, engine):
    return list(lineup.prepare(engine)[1].arrays.values())


def bench(*arguments, **options):
    return json.loads(run("bench", *arguments, "-f", "json", **options).stdout)


# The command


@pytest.mark.slow
def test_the_sample_on_several_engines():
    targets = [f"sample_programs.summing:{name}" for name in ("by_loop", "by_scan")]
    engines = [f"--engine={name}" for name in ("jax-jit", "jax-eager", "autograph", "numpy")]
    report = bench(*targets, "-s", "f32[16]", *engines, cwd=ROOT)
    *timed, failed = report["rows"]
    assert [row["engine"] for row in timed[:4]] == ["jax-jit", "jax-eager", "autograph", "numpy"]
    assert all(row["matches"] and row["types"] == ["f32[]"] for row in timed)
    assert all(row["quartiles_s"][0] <= row["call_s"] <= row["quartiles_s"][1] for row in timed)
    steps = [[row[key] is not None for key in ("trace_s", "compile_s", "transfer_s")] for row in timed[:4]]
    assert steps == [[True] * 3, [False, False, True], [True] * 3, [False] * 3]
    assert (failed["call_s"], failed["matches"]) == (None, None)
    assert "calls JAX" in failed["error"] and "summing.py:" in failed["error"]
    assert report["agreements"] == [{"target": targets[1], "other": targets[0], "size": None, "matches": True}]
    assert report["dispatch_floor_s"] > 0 and report["async_dispatch"] is True


def test_a_sweep_of_a_configured_name_with_engines_that_disagree(folder):
    write("m.py", "def f(x):\n    print('mine')\n    return x + isinstance(x, np.ndarray)")
    write("graphtool.toml", '[targets.mine]\ntarget = "m:f"\nshape = ["f32[2*n]"]', header="")
    options = ["--engine=jax-jit", "--engine=numpy", "--sweep=n=8,2", "--sync-dispatch", "-o", "out/sweep.svg"]
    done = run("bench", "mine", *options, status=1)
    assert re.search(r"mine at n=2\n.*f32\[4\]\n.*DIFFER.*\n +differs from jax-jit in result 0 at \[0\]", done.stdout)
    assert "f32[16]" in done.stdout and "async dispatch is off" in done.stdout and "\x1b" not in done.stdout
    assert done.stderr == "mine\n" * 4
    assert (folder / "out/sweep.svg").read_text().count('class="series"') == 2


@pytest.mark.slow
def test_an_engine_that_hangs_or_is_missing_costs_only_its_row(folder):
    write("numba.py", "raise ModuleNotFoundError(name='numba')", header="")
    write(
        "m.py", "import time\ndef f(x):\n    if not isinstance(x, np.ndarray):\n        time.sleep(1000)\n    return x"
    )
    entry = Entrant("m:f", "m:f", ExportOptions(TraceOptions((parse_shape("f32[n]"),))), ".", 100, engine_timeout=3)
    report = run_bench([entry], ["numpy", "numba", "jax-eager"], Sweep("n", (2, 4)), False)
    errors = [row.error for row in report.rows]
    assert errors[0] == errors[3] == "" and report.rows[0].timing.samples
    assert 'pip install "jax-graphtool[numba]"' in errors[1]
    assert "limit of 3 s" in errors[2] and "time.sleep(1000)" in errors[2]
    assert "not tried" in errors[5]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["m.py"], "names no function"),
        (["m:f", "--engine=numpi"], "Did you mean numpy?"),
        (["m:f", "--stage=hlo"], "--stage does not apply"),
        (["m:f", "--simplify", "--engine=numpy"], "--simplify applies"),
        (["m:f", "-o", "plot.svg"], "--sweep"),
        (["m:f", "-s", "f32[n,n]", "--sweep=n=2,10000000"], "would not fit in memory"),
    ],
)
def test_refusals(folder, arguments, words):
    write("m.py", "def f(x):\n    raise SystemExit('it ran')")
    assert words in refused("bench", *arguments)


@pytest.mark.parametrize("text", ["n", "n=", "n=0,1", "n=1,x", "=3", "n=-1"])
def test_bad_sweeps(text):
    with pytest.raises(GraphtoolError, match="--sweep takes"):
        parse_sweep(text)


# Inputs


def test_random_inputs_are_seeded_and_of_every_kind():
    def f(tree, key, ref, scale):
        ref[...] += 1
        return tree, jax.random.normal(key), scale

    shapes = "{a: bf16[3], b: (i32[2], bool[2], c64[], f32[3], f32[3])}", "key[]", "Ref{f32[2]}"
    one, other = (lineup_of(f, *shapes, statics={"scale": 2}) for _ in range(2))
    jitted, eager = one.prepare("jax-jit")[1], other.prepare("jax-eager")[1]
    assert jitted.types[:4] == ("bf16[3]", "i32[2]", "bool[2]", "c64[]")
    assert not agreement.difference(jitted, eager)
    assert not np.array_equal(jitted.arrays["result 4"], jitted.arrays["result 5"])
    assert (jitted.arrays["argument 7"] >= 1).all()


def test_inputs_are_made_for_real_and_keep_their_sharding():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    seen = []
    lineup = lineup_of(lambda x: seen.append(x.sharding) or x * 2, inputs=lambda: (jax.device_put(X, sharding),))
    assert np.array_equal(results(lineup, "jax-eager"), [X * 2])
    assert seen[0] == sharding
    assert np.array_equal(results(lineup_of(lambda x: x, inputs=lambda: (jnp.arange(3),)), "numpy"), [[0, 1, 2]])


@pytest.mark.parametrize(
    ("shapes", "options", "words"),
    [
        ([], {"inputs": lambda: (jnp.zeros((10**7, 10**7)),)}, "would not fit in memory"),
        (["f32[b]"], {}, "--sweep b="),
        (["f32[size]"], {"sizes": {"sise": 3}}, "Did you mean size?"),
        (["f32[2]"], {"platform": "tpu"}, "--platform tpu needs a real device"),
    ],
)
def test_inputs_that_cannot_be_made(shapes, options, words):
    with pytest.raises(GraphtoolError, match=re.escape(words)):
        lineup_of(lambda x: x, *shapes, **options)


def test_a_result_that_would_not_fit_is_not_computed():
    lineup = lineup_of(lambda x: jnp.outer(x, x), "f32[4000000]")
    for engine in ("jax-jit", "jax-eager"):
        with pytest.raises(GraphtoolError, match="would not fit in memory"):
            lineup.prepare(engine)


# Engines


@pytest.mark.parametrize("engine", ["jax-jit", "jax-eager", "autograph"])
def test_every_call_starts_from_the_same_refs(engine):
    counter, seen = jax.new_ref(5.0), []

    def f(ref):
        jax.debug.callback(lambda *values: seen.append(tuple(map(float, values))), counter[...], ref[...])
        counter[...] += 1
        ref[...] *= 3

    lineup = lineup_of(f, inputs=(jax.new_ref(2.0),))
    assert results(lineup, engine) == [6, 6]
    lineup.batch(engine)
    assert len(seen) > 1 and set(seen) == {(5, 2)} and counter[...] == 5


def test_a_donated_argument_is_donated_and_replaced():
    lineup = lineup_of(jax.jit(lambda x, n: x + n, donate_argnums=0, static_argnums=1), inputs=(X, 2))
    assert np.array_equal(results(lineup, "jax-jit"), [X + 2])
    assert lineup.batch("jax-jit").calls and lineup._engines["jax-jit"].spent == [0]


def test_numpy_gets_back_an_array_that_it_changed():
    seen = []

    def f(x):
        seen.append(float(x[0]))
        x += 1

    lineup = lineup_of(f, inputs=(X,))
    lineup.prepare("numpy")
    lineup.batch("numpy")
    assert len(seen) > 1 and set(seen) == {1}


def test_a_timed_call_returns_only_when_its_result_is_ready():
    lineup = lineup_of(lambda x: (x @ x @ x,) * 2, "f32[600,600]")
    for name in ("jax-jit", "jax-eager"):
        lineup.prepare(name)
        engine = lineup._engines[name]
        assert all(each.is_ready() for each in engine.waiting(engine.fresh_call())())


def test_eager_is_eager_even_for_a_jitted_target():
    traced = []
    lineup_of(jax.jit(lambda x: traced.append(isinstance(x, jax.core.Tracer)) or x), "f32[]").prepare("jax-eager")
    assert set(traced) == {False}


def test_a_call_that_compiles_every_time_is_noticed():
    for function, compiles in ((lambda x: jax.jit(lambda y: y + 1)(x), True), (summing.by_scan, False)):
        lineup = lineup_of(function, "f32[3]")
        lineup.prepare("jax-eager")
        assert lineup.batch("jax-eager").has_compiled == compiles


def test_state_that_a_function_puts_into_its_arguments_is_computed():
    def step(state):
        state["w"] = state["w"] * 2

    lineup = lineup_of(step, inputs=({"w": X},))
    for engine in ("jax-jit", "jax-eager"):
        assert np.array_equal(results(lineup, engine), [X * 2])


WEIGHTS = jnp.full(4, 2.0)


@jax.jit
def doubled_sine(x):
    return jnp.sin(x) * WEIGHTS


def in_jnp(x):
    return doubled_sine(x).sum()


def in_np(x):
    return np.sum(np.sin(x) * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "engine", "note"),
    [
        (in_jnp, "numpy", "NumPy stands in for jax.numpy"),
        (in_jnp, "numba", "NumPy stands in for jax.numpy"),
        (in_np, "jax-jit", "jax.numpy stands in for NumPy"),
        (in_np, "jax-eager", "jax.numpy stands in for NumPy"),
        (in_np, "numpy", None),
    ],
)
def test_one_library_stands_in_for_the_other_and_says_so(function, engine, note):
    if engine == "numba":
        pytest.importorskip("numba")
    setup, values = lineup_of(function, inputs=(X,)).prepare(engine)
    assert values.arrays["result 0"] == pytest.approx(2 * np.sin(X).sum(), rel=1e-5)
    assert setup.notes == ((note,) if note else ())
    assert (setup.compile_s is not None) == (engine in ("numba", "jax-jit"))
    assert (jnp, np) == (sys.modules["jax.numpy"], sys.modules["numpy"])


@pytest.mark.slow
def test_numbas_own_containers_are_results():
    pytest.importorskip("numba")
    assert np.array_equal(results(lineup_of(lambda x: {"b": x, "a": x + 1}, inputs=(X,)), "numba"), [X + 1, X])


def test_a_numpy_row_never_times_jax():
    closed_over = jnp.ones(4)
    for function in (lambda x: np.asarray(jax.nn.relu(x)), lambda x: x + np.asarray(closed_over * closed_over)):
        with pytest.raises(GraphtoolError, match="calls JAX"):
            lineup_of(function, "f32[4]").prepare("numpy")


def test_another_librarys_array_is_no_engines_result():
    tensor = type("Tensor", (), {"__dlpack__": None, "__module__": "torch"})()
    for engine in ("numpy", "jax-eager"):
        with pytest.raises(GraphtoolError, match="an array of torch"):
            lineup_of(lambda x: tensor, "f32[4]").prepare(engine)


def test_autograph_runs_what_jit_cannot():
    def shrink(x):
        while x.sum() > 1:
            x = x / 2
        return x

    lineup = lineup_of(shrink, inputs=(X,))
    assert np.array_equal(results(lineup, "autograph"), [X / 16])
    with pytest.raises(GraphtoolError, match="TracerBoolConversionError"):
        lineup.prepare("jax-jit")
    # That has emptied JAX's caches.
    before = compilations.count
    lineup.batch("autograph")
    assert compilations.count == before + 1
    assert np.array_equal(lineup._engines["autograph"].fresh_call()(), X / 16)


def test_transforms_apply_to_the_jax_engines():
    def f(params, y):
        return params["w"] ** 2 * params["n"] * y

    inputs = {"w": X, "n": np.full(4, 3, np.int32)}, X
    lineup = lineup_of(f, inputs=inputs, transforms=("grad", "vmap"), simplify=True)
    for engine in ("jax-jit", "jax-eager"):
        assert np.array_equal(results(lineup, engine), [6 * X * X])
    with pytest.raises(GraphtoolError, match="--transform grad needs a JAX engine"):
        lineup.prepare("numpy")


# What is said of the figures


@pytest.mark.parametrize(
    ("ours", "theirs", "matches"),
    [
        ([1000.01, np.nan, np.inf], [1000.0, np.nan, np.inf], True),
        ([1e-8], [-1e-8], True),
        ([1.01], [1.0], False),
        ([1e9, 1.0, 2.0], [1e9, 1.0, 1.0], False),
        ([1e6, 1e6, 1e6, 1.0], [1e6, 1e6, 1e6, 50.0], False),
        ([np.nan], [1.0], False),
        ([10**9 + 1], [10**9], False),
        ([1.0, 1.0], [1.0], False),
    ],
)
def test_values_match_up_to_rounding(ours, theirs, matches):
    one, other = (CallResults({"result 0": np.array(each)}, (), float(np.finfo("f").eps)) for each in (ours, theirs))
    assert (not agreement.difference(one, other)) == matches


def report_of(curves, target="m:f"):
    floor = Samples([1e-5])
    report = BenchReport(BenchMachine("cpu", True, {"JAX": "1"}), Sweep("n", (100, 10_000)))
    report.floors[Floor("jax-jit", False, "cpu")] = floor
    for place, size in enumerate(report.sweep.sizes):
        for engine, times in curves.items():
            timing = Samples([times[place] * each for each in (0.9, 0.95, 1, 1.05, 1.1)])
            report.rows.append(Row(Series(target, engine), size, timing=timing, floor=floor, matches=True))
    return report


def test_crossings_noise_and_dispatch():
    report = report_of({"jax-jit": (1.5e-5, 1e-4), "numpy": (1.5e-6, 1e-3), "autograph": (1.4e-5, 1.1e-4)})
    text = timings_text(report, width=80)
    assert "jax-jit overtakes numpy between n=100 and 10,000, near 1,000." in text
    assert text.count("overtakes") == 2
    assert "Within noise of each other at n=100: autograph, jax-jit." in text and text.count("Within noise") == 2
    assert "15 µs*" in text and "100 µs*" not in text
    assert max(map(len, text.splitlines())) <= 80
    assert re.sub(r"\x1b\[[\d;]*m", "", timings_text(report, 80, colour=True)).split() == text.split()


@pytest.mark.parametrize(("seconds", "rounds"), [(1e-5, 21), (0.25, 6), (2, 3), (20, 1)])
def test_a_slow_row_sits_out_rounds(seconds, rounds):
    lane = _Lane(None, "", Samples())
    for round_ in range(21):
        if lane.is_due(round_):
            lane.timing.samples.append(seconds)
    assert len(lane.timing.samples) == rounds


def test_a_size_that_would_pass_the_limit_is_not_tried():
    heat, row = _Heat(report_of({"numpy": (0.01, 1)}), {"n": 10**6}), Row(Series("m:f", "numpy"), 10**6)
    heat._require_hope(row, limit=1000)
    with pytest.raises(GraphtoolError, match="about 100 s"):
        heat._require_hope(row, limit=30)


def test_the_plot_keeps_names_as_text():
    svg = ElementTree.fromstring(sweep_svg(report_of({"numpy": (1e-6, 1e-3)}, target="<b>&\x1b")))
    texts = [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert {"Time of one call of <b>&\\u{1b}", "numpy", "10,000", "1 ms"} <= set(texts)


def test_durations():
    assert list(map(seconds_text, (None, 9.996e-4, 1.234e-7, 61.0))) == ["-", "1 ms", "123 ns", "61 s"]
