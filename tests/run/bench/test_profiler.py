"""`--profile` on real runs. What ran, and how often, does not depend on the machine's speed."""

import functools
import json

import jax
import jax.numpy as jnp
import pytest

import graphtool
from graphtool.api import module_of
from graphtool.errors import GraphtoolError
from tests.helpers.commands import refused, run
from tests.helpers.support import f32, write

SIZE = 64


def powers(x, trips):
    return jax.lax.fori_loop(0, trips, lambda _, y: jnp.tanh(y @ x), x)


def most_runs(function, *arguments, **options):
    """Of an op in one call, other than a loop's test."""
    timing = module_of(graphtool.trace(function, *arguments, profile=True, **options)).report.timing
    assert len(timing.calls) == len(timing.spans)
    assert 0 < timing.attributed <= 1
    return max(each.runs for name, each in timing.ops.items() if "compare" not in name) / timing.device_runs


def test_the_inputs_are_the_real_ones():
    assert most_runs(powers, inputs=lambda: (jnp.ones((SIZE, SIZE)), jnp.ones((), int) + 10)) == 11


def test_a_users_jit_gets_its_numbers_and_what_it_donates_anew():
    @functools.partial(jax.jit, static_argnums=1, donate_argnums=0, static_argnames="more")
    def step(x, static, trips, unused, *, more, less):
        return powers(x, trips + static + more - less)

    x = jnp.ones((SIZE, SIZE))
    assert most_runs(step, x, 2, 20, f32(3), static={"more": 4, "less": 13}) == 13
    assert not x.is_deleted()


def test_a_ref_starts_each_call_as_it_was_given():
    def step(trips, x):
        trips[...] += 1
        return powers(x, trips[...])

    assert most_runs(step, jax.new_ref(jnp.int32(2)), f32(SIZE, SIZE)) == 3


@pytest.mark.parametrize(
    ("function", "argument", "words"),
    [
        (jnp.sum, f32(2**20, 2**22), "would not fit in memory"),
        (lambda x: x[:, None] * x, f32(2**22), "would not fit in memory"),
        (lambda x: powers(x, 10**8), f32(SIZE, SIZE), "fewer trips"),
        (lambda x: jax.pure_callback(lambda x: 1 / 0, x, x), f32(2), "failed when it ran: ZeroDivisionError"),
    ],
)
def test_what_cannot_run_is_refused(function, argument, words):
    with pytest.raises(GraphtoolError, match=words):
        graphtool.trace(function, argument, profile=True)


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        ("stats", ["--chip", "h100"], "not here"),
        ("stats", ["--pass", "fusion"], "--pass"),
        ("export", ["--stage", "hlo"], "the stage is hlo"),
        ("passes", [], "--profile"),
        ("explain", [], "--profile does not apply"),
        ("bench", [], "--profile does not apply"),
    ],
)
def test_conflicts_are_refused(command, options, words):
    assert words in refused(command, "model:f", "--profile", *options)


@pytest.mark.slow
def test_several_devices(tmp_path):
    source = """
        def inputs():
            mesh = jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Auto,))
            return (jax.ShapeDtypeStruct((64, 64), "float32", sharding=jax.NamedSharding(mesh, jax.P("x"))),)

        def f(x):
            return x.T @ x
        """
    write(tmp_path / "model.py", source)
    options = ["--inputs", "model:inputs", "--devices", 2, "--profile", "-f", "json"]
    data = json.loads(run("stats", "model:f", *options, cwd=tmp_path).stdout)
    (summed,) = [each for each in data["times"] if each["op"] == "all-reduce"]
    assert (summed["bound"], summed["runs"]) == ("network", 2 * data["timing"]["runs"])


@pytest.mark.slow
def test_check_runs_nothing_and_diff_times_both_sides(tmp_path):
    write(tmp_path / "model.py", "def f(x):\n    return jnp.tanh(x @ x)\n")
    config = '[targets.f]\ntarget = "model:f"\nshape = ["f32[8,8]"]\nprofile = true\noutputs = ["f.html"]\n'
    (tmp_path / "graphtool.toml").write_text(config)
    run("check", "--update", cwd=tmp_path)
    run("check", cwd=tmp_path)
    assert "time of a run" in run("diff", "f", "f", cwd=tmp_path).stdout
