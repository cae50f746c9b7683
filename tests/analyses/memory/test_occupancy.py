"""What is live at the peak, kept for the backward pass and donated, held against JAX's and XLA's own answers."""

import collections
import functools
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import optax
import pytest
from hypothesis import given, settings
from jax import lax
from jax._src.ad_checkpoint import saved_residuals

from graphtool.analyses.memory.donation import reuse_of_donations
from graphtool.analyses.memory.occupancy import Occupancy
from graphtool.ir.types import bytes_of
from graphtool.program.program import Program
from graphtool.renderers.reports.memory_plot import memory_svg
from graphtool.renderers.reports.stats import stats_json
from tests.helpers.commands import run
from tests.helpers.costs import ours
from tests.helpers.flax import nnx
from tests.helpers.support import STAGES, f32, parsed, traced, write
from tests.programs import generated, zoo

pytestmark = pytest.mark.filterwarnings("ignore:Some donated buffers")


def layer(x, w):
    hidden = x @ w
    return jnp.sin(hidden)


def unrolled(weights, x, layer=layer):
    for w in weights:
        x = layer(x, w)
    return (x * x).sum()


def scanned(weights, x):
    return lax.scan(lambda x, w: (layer(x, w), None), x, weights)[0].sum()


def ranked(q, k):
    return lax.fori_loop(0, 3, lambda _, c: jnp.sort(c @ k.T) @ k, q)


def branching(p, x):
    return lax.cond(p > 0, lambda: jnp.sort(x @ x.T).sum(), lambda: x.sum())


WEIGHTS, X = [f32(64, 64)] * 3, f32(512, 64)
PROGRAMS = [
    (jax.grad(unrolled), [WEIGHTS, X]),
    (jax.grad(scanned), [f32(8, 64, 64), X]),
    (ranked, [X, X]),
    (branching, [f32(), X]),
    (jax.jit(lambda x, y: (x @ x.T @ y, y), donate_argnums=0), [X, X]),
]


def xlas_peak(compiled):
    sizes = compiled.memory_analysis()
    return (
        sum(getattr(sizes, f"{each}_size_in_bytes") for each in ("argument", "output", "temp"))
        - sizes.alias_size_in_bytes
    )


def highest(timeline):
    return max(
        sum(held.bytes for held, steps in timeline.stays if step in steps) for step in range(len(timeline.steps))
    )


def dumped(function, arguments, folder, *kinds):
    jax.clear_caches()
    jitted = function if hasattr(function, "lower") else jax.jit(function)
    flags = {"xla_dump_to": str(folder)} | {f"xla_dump_hlo_as_{kind}": True for kind in kinds}
    return jitted.lower(*arguments).compile(flags)


def report_of(target):
    return json.loads(run("stats", target, "-f", "json").stdout)


@pytest.mark.parametrize(("function", "arguments"), PROGRAMS)
def test_the_peak_is_xlas_and_what_is_live_adds_up_to_it(function, arguments, folder):
    total = xlas_peak(dumped(function, arguments, "dump", "text"))
    stats = ours(function, *arguments, stage="optimized")
    own, of_text = json.loads(stats_json(stats)), report_of("dump")
    assert highest(stats.memory.timeline()) == sum(each["bytes"] for each in own["live_at_peak"])
    for report in (own, of_text):
        assert (report["peak_from"], report["peak_bytes"]) == ("compiler", total)
        assert 0.95 * total <= sum(each["bytes"] for each in report["live_at_peak"]) <= total
        assert all(each["bytes"] == bytes_of(each["type"]) for each in report["live_at_peak"] if each["bytes"] > 1000)
    # One is replayed from the heap's trace, and the other read from the live ranges.
    large = [[each["bytes"] for each in report["live_at_peak"] if each["bytes"] > 1000] for report in (own, of_text)]
    assert large[0] == large[1]


@pytest.mark.slow
def test_a_dump_of_protos_has_its_assignment(folder):
    total = xlas_peak(dumped(*PROGRAMS[2], "dump", "proto"))
    assert (report := report_of("dump"))["peak_bytes"] == total
    assert report["live_at_peak"][0]["type"] == "f32[512,512]"


def test_an_assignment_that_does_not_fit_is_not_believed(folder):
    dumped(*PROGRAMS[2], "dump", "text")
    dumped(*PROGRAMS[0], "other", "text")
    (own,), (other,) = (Path(each).glob("*-buffer-assignment.txt") for each in ("dump", "other"))
    whole = own.read_text()
    for text in (whole[: whole.rindex("\nallocation ")], other.read_text(), "\xff\x00"):
        own.write_text(text)
        assert report_of("dump")["peak_from"] == "estimate"
    assert "incomplete, or another module's" in run("stats", "dump").stdout


@pytest.mark.slow
def test_a_dump_that_the_user_asked_for_is_still_written(folder):
    write("model.py", "def f(x):\n    return jnp.sort(x @ x.T).sum()")
    arguments = ["stats", "model:f", "-s", "f32[64,8]", "--stage", "optimized", "-f", "json"]
    report = json.loads(run(*arguments, XLA_FLAGS="--xla_dump_to=theirs").stdout)
    assert report["live_at_peak"][0]["type"] == "f32[64,64]"
    assert report_of("theirs")["peak_bytes"] == report["peak_bytes"]
    shutil.rmtree("theirs")


@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.parametrize(("function", "arguments"), PROGRAMS)
def test_the_estimate_its_list_and_its_plot_agree(function, arguments, stage):
    memory = ours(function, *arguments, stage=stage).memory
    assert not memory.peak.is_compilers
    assert memory.peak.bytes == sum(each.bytes for each in memory.peak.live) == highest(memory.timeline())


@pytest.mark.slow
@settings(max_examples=12)
@given(generated.sources())
def test_generated_programs_add_up(source):
    function = generated.compiled(source)
    for stage in ("jaxpr", "optimized"):
        stats = ours(function, f32(3), f32(3), stage=stage)
        live = sum(each.bytes for each in Occupancy(stats.program).live)
        assert 0 < live == highest(stats.memory.timeline()) <= stats.peak_bytes
        assert stats.memory.over([stats.program.main]) <= stats.peak_bytes


@pytest.mark.parametrize("name", zoo.PROGRAMS)
def test_every_kind_of_op_can_be_plotted(name):
    function, arguments = zoo.PROGRAMS[name]
    stats = ours(function, *arguments)
    assert sum(each.bytes for each in Occupancy(stats.program).live) == highest(stats.memory.timeline())
    assert "peak" in "".join(ElementTree.fromstring(memory_svg(stats)).itertext())


POLICIES = {
    "none": layer,
    "all": jax.checkpoint(layer),
    "dots": jax.checkpoint(layer, policy=jax.checkpoint_policies.dots_saveable),
}


@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.parametrize("policy", POLICIES)
def test_what_is_kept_is_what_jax_says(policy, stage):
    loss = functools.partial(unrolled, layer=POLICIES[policy])
    theirs = [
        aval for aval, why in saved_residuals(lambda w: loss(w, jnp.ones(X.shape)), WEIGHTS) if "argument" not in why
    ]
    # There x is made inside, and here it is an input.
    expected = sum(each.size * 4 for each in theirs) - bytes_of("f32[512,64]")
    saved = Occupancy(ours(jax.grad(loss), WEIGHTS, X, stage=stage).program).saved
    assert sum(each.bytes for each in saved) == expected


@pytest.mark.parametrize("stage", STAGES)
def test_what_a_scan_stacks_has_the_line_that_made_it(stage):
    saved = Occupancy(ours(jax.grad(scanned), f32(8, 64, 64), X, stage=stage).program).saved
    assert [each.type for each in saved if each.bytes > 1000] == ["f32[8,512,64]"] * 2
    assert {each.site.line.line for each in saved[:2]} == {layer.__code__.co_firstlineno + 2}


def test_a_program_with_no_backward_pass_keeps_nothing():
    assert Occupancy(ours(unrolled, WEIGHTS, X).program).saved == []


@pytest.mark.parametrize("stage", ["jaxpr", "optimized"])
def test_a_training_step_is_summed_by_kind(stage):
    def make():
        model = nnx.Sequential(*(each for i in range(3) for each in (nnx.Linear(64, 64, rngs=nnx.Rngs(i)), jnp.sin)))
        return model, nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)

    def step(model, optimizer, x):
        optimizer.update(model, nnx.grad(lambda model: (model(x) ** 2).mean())(model))

    occupancy = Occupancy(ours(step, *nnx.eval_shape(make), f32(4096, 64), stage=stage).program)
    kinds, weights = collections.Counter(occupancy.by_kind), 3 * 65 * 64 * 4
    sizes = [kinds["weights"], kinds["optimiser state"], kinds["other inputs"]]
    assert sizes == pytest.approx([weights, 2 * weights, 4096 * 64 * 4], abs=8)
    assert kinds["saved activations"] >= 3 * 4096 * 64 * 4
    assert any(re.fullmatch(r"Sequential|layers\.\d", each.module) for each in occupancy.saved)


@functools.partial(jax.jit, donate_argnames=("unused", "same", "narrowed", "summed"))
def donating(kept, unused, same, narrowed, summed):
    return same + kept, narrowed.astype(jnp.bfloat16), summed.sum()


def test_a_donation_is_reused_where_a_real_run_reuses_it():
    names = ["kept", "unused", "same", "narrowed", "summed"]
    arrays = [jnp.ones(size) for size in (64, 8, 64, 32, 16)]
    addresses = [each.unsafe_buffer_pointer() for each in arrays]
    results = {each.unsafe_buffer_pointer() for each in donating(*arrays)}
    expected = {name: address in results for name, address in zip(names[1:], addresses[1:], strict=True)}
    shapes = [f32(size) for size in (64, 8, 64, 32, 16)]
    assert reuse_of_donations(ours(donating, *shapes, stage="optimized").module) == expected
    assert reuse_of_donations(ours(donating, *shapes).module) == dict.fromkeys(names[1:])
    for stage in ("stablehlo", "hlo"):
        reuse = reuse_of_donations(ours(donating, *shapes, stage=stage).module)
        assert (reuse.keys(), reuse["same"], reuse["unused"]) == (expected.keys(), True, False)


def test_the_commands(folder):
    write("model.py", "def f(x):\n    with jax.named_scope('<b>&'):\n        return jnp.sort(x @ x.T).sum()")
    arguments = ["model:f", "-s", "f32[512,8]", "--stage", "optimized"]
    text = run("stats", *arguments, "-o", "memory.svg", "-o", "-").stdout
    assert re.search(r"1 MiB +f32\[512,512\] +temporaries +\w+ +model.py:\d", text)
    assert "peak 1.0" in "".join(ElementTree.parse("memory.svg").getroot().itertext())
    assert "1 MiB · 9" in run("export", *arguments, "--color-by", "memory", "-f", "dot").stdout
    Path("pyproject.toml").write_text(
        '[tool.graphtool.targets.f]\ntarget="model:f"\nshape=["f32[512,8]"]\nstage="optimized"\nmax-peak-bytes="1MiB"'
    )
    assert "XLA needs 1,0" in run("check", status=1).stdout


def test_a_snapshot_is_compared_estimate_with_estimate(folder):
    write("model.py", "def f(x):\n    return jnp.sort(x @ x.T).sum()\ndef g(x):\n    return -jnp.sort(x @ x.T).sum()")
    arguments = ["-s", "f32[512,8]", "--stage", "optimized"]
    run("export", "model:f", *arguments, "-o", "f.json")
    cost = json.loads(run("diff", "f.json", "model:g", *arguments, "-f", "json", status=1).stdout)["cost"]
    assert cost["new"]["peak_bytes"] == pytest.approx(cost["old"]["peak_bytes"], abs=16)


MISLABELLED = """HloModule step, is_scheduled=true
relu {
  p = f32[64,8] parameter(0)
  zero = f32[] constant(0), metadata={op_name="transpose(jvp(f))/broadcast_in_dim"}
  zeros = f32[64,8] broadcast(zero), dimensions={}, metadata={op_name="transpose(jvp(f))/broadcast_in_dim"}
  ROOT max = f32[64,8] maximum(p, zeros), metadata={op_name="jvp(f)/max"}
}
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT add = f32[] add(a, b)
}
ENTRY main {
  x = f32[64,8] parameter(0)
  hidden = f32[64,8] sine(x), metadata={op_name="jvp(f)/sin"}
  active = f32[64,8] fusion(hidden), kind=kLoop, calls=relu, metadata={op_name="jvp(f)/max"}
  kept = f32[64,8] cosine(active), metadata={op_name="jvp(f)/cos"}
  partial = f32[64,8] multiply(kept, kept), metadata={op_name="transpose(jvp(f))/mul"}
  summed = f32[64,8] all-reduce(partial), to_apply=sum, metadata={op_name="jvp(f)/reduce_sum"}
  ROOT gradient = f32[64,8] negate(summed), metadata={op_name="transpose(jvp(f))/neg"}
}
"""


def test_labels_that_xla_has_mixed_up_keep_nothing_more():
    assert [each.name for each in Occupancy(Program(parsed(MISLABELLED))).saved] == ["kept"]


@pytest.mark.parametrize("stage", STAGES[::3])
@pytest.mark.parametrize("has_momentum", [False, True])
def test_only_what_the_update_keeps_for_itself_is_optimiser_state(has_momentum, stage):
    def step(weights, momentum, key, rate, x):
        gradients = jax.grad(unrolled)(weights, x, jax.checkpoint(layer))
        if has_momentum:
            gradients = momentum = jax.tree.map(jnp.add, momentum, gradients)
        return [w - rate * each for w, each in zip(weights, gradients, strict=True)], momentum, jax.random.split(key)[0]

    weights = [f32(8, 8), f32(8, 8)]
    module = traced(step, weights, weights, jax.random.key(0), f32(), f32(8, 8), stage=stage)
    kinds = Occupancy(Program(module)).by_kind
    assert (kinds["weights"], kinds.get("optimiser state", 0)) == (512, 512 if has_momentum else 0)
