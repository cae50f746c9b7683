"""Each collective is listed once, with the size of its result."""

import jax
import pytest
from jax import lax

from graphtool.analyses.stats import Stats
from graphtool.api import module_of, trace
from graphtool.rules.budgets import Budget, breaches
from sample_programs import sharded_matmul
from tests.helpers.commands import run
from tests.helpers.costs import of_compiled, ours
from tests.helpers.support import ROOT, STAGES, f32, write

ADD = "add { x = f32[] parameter(0)\n y = f32[] parameter(1)\n ROOT z = f32[] add(x, y) }\n"


def listed(entry, callees=""):
    stats = of_compiled(f"a = f32[8] parameter(0)\n{entry}", ADD + callees)
    return [(each.bytes, each.times) for each in stats.collectives]


def gathering(name, attributes=""):
    return f"{name} {{ p = f32[8] parameter(0)\n ROOT g = f32[32] all-gather(p), dimensions={{0}}{attributes} }}\n"


@pytest.mark.parametrize("stage", STAGES)
def test_collectives_and_their_sizes(stage):
    (summed,) = ours(sharded_matmul.matmul, f32(2, 8), f32(8, 3), stage=stage).collectives
    assert (summed.type, summed.bytes, summed.times) == ("f32[2,3]", 24, 1)


@pytest.mark.parametrize(
    ("entry", "size"),
    [
        ("s = (f32[8], f32[32]) all-gather-start(a), dimensions={0}\n ROOT d = f32[32] all-gather-done(s)", 128),
        ("s = ((f32[8]), f32[32]) async-start(a), calls=gather\n ROOT d = f32[32] async-done(s)", 128),
        ("s = ((f32[8]), f32[8]) all-to-all-start(a), dimensions={0}\n ROOT d = f32[8] all-to-all-done(s)", 32),
        (
            """s = ((f32[8]), f32[2]) reduce-scatter-start(a), dimensions={0}, to_apply=add
            ROOT d = f32[2] reduce-scatter-done(s)""",
            8,
        ),
        ("ROOT f = f32[32] fusion(a), kind=kCustom, calls=gather", 128),
        ("ROOT f = f32[32] fusion(a), kind=kCustom, calls=outer", 128),
        ("s = ((f32[8]), f32[32]) async-start(a), calls=outer\n ROOT d = f32[32] async-done(s)", 128),
    ],
)
def test_however_it_is_wrapped(entry, size):
    outer = "outer { p = f32[8] parameter(0)\n ROOT f = f32[32] fusion(p), kind=kCustom, calls=gather }"
    assert listed(entry, gathering("gather") + outer) == [(size, 1)]


@pytest.mark.parametrize(("chains", "times"), [("001", 2), ("000", 1), ("   ", 3)])
def test_a_chain_of_fusions_is_one_collective(chains, times):
    marks = [f', frontend_attributes={{chain_id="{each}"}}' if each.strip() else "" for each in chains]
    callees = "".join(gathering(f"part{number}", f", channel_id=1{mark}") for number, mark in enumerate(marks))
    fusions = "".join(f"f{number} = f32[32] fusion(a), kind=kCustom, calls=part{number}\n" for number in range(3))
    assert listed(fusions + "ROOT t = (f32[32], f32[32], f32[32]) tuple(f0, f1, f2)", callees) == [(128, times)]


def summed(x):
    return lax.psum(x, "i")


def on_each_device(function, shape="f32[8]"):
    mesh = jax.make_mesh((1,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
    mapped = jax.shard_map(function, mesh=mesh, in_specs=jax.P(), out_specs=jax.P(), check_vma=False)
    return module_of(trace(mapped, shape=shape))


def test_the_budget_names_the_costliest_collectives():
    def function(x):
        often = lax.fori_loop(0, 5, lambda _, each: lax.pmax(each, "i"), x[:2])
        return summed(x), often

    module = on_each_device(function)
    assert Stats(module).collective_bytes == 5 * 8 + 32
    assert not list(breaches(module, Budget(max_collective_bytes=72)))
    (breach,) = breaches(module, Budget(max_collective_bytes=71))
    assert [words for _, words in breach.costliest] == ["40 B, pmax of f32[2] ×5", "32 B, psum of f32[8]"]
    assert breach.costliest[1][0].line == summed.__code__.co_firstlineno + 1


@pytest.mark.parametrize(
    ("function", "shape", "reason"),
    [
        (summed, "f32[n]", "size is unknown"),
        (lambda x: lax.while_loop(lambda x: x[0] < 9, summed, x), "f32[8]", "trips are unknown"),
        (lambda x: lax.cond(x[0, 0] > 0, summed, lambda x: x @ x, x), "f32[8,8]", "branch"),
        (lambda x: summed(lax.while_loop(lambda x: x[0] < 9, lambda x: x * 2, x)), "f32[8]", None),
        (lambda x: lax.cond(x[0, 0] > 0, summed, lambda x: summed(x @ x), x), "f32[8,8]", None),
    ],
)
def test_a_collective_that_cannot_be_counted_does_not_pass_the_budget(function, shape, reason):
    found = list(breaches(on_each_device(function, shape), Budget(max_collective_bytes=10**9)))
    assert [reason in breach.costliest[0][1] for breach in found] == ([True] if reason else [])


def test_the_budget_in_a_configuration(folder):
    config = """
        [targets.matmul]
        target = "sample_programs.sharded_matmul:matmul"
        shape = ["f32[2,8]", "f32[8,3]"]
        pythonpath = ['{root}']
        max-collective-bytes = {}
    """
    write("graphtool.toml", config.format('"1KiB"', root=ROOT), header="")
    assert "within budget" in run("check").stdout
    write("graphtool.toml", config.format(0, root=ROOT), header="")
    assert "max-collective-bytes is 0, and the collectives give 24" in run("check", status=1).stdout
