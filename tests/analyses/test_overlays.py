"""Whatever shows an overlay shows the same values."""

import json
from typing import ClassVar

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import graphtool
from graphtool.analyses import overlays
from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.measure import Measure
from graphtool.analyses.stats import Stats
from graphtool.cli.explorer.commands import Session
from graphtool.program.flow import members_of
from graphtool.program.inline import inline
from graphtool.program.program import Program
from graphtool.renderers.reports.stats import stats_json, stats_text
from tests.helpers.support import STAGES, exported, f32, text_of, traced, viewed
from tests.programs import zoo


@pytest.mark.parametrize("stage", STAGES[::2])
@pytest.mark.parametrize("name", zoo.PROGRAMS)
def test_a_pictures_ops_and_the_lines_add_up_to_the_total(name, stage):
    function, arguments = zoo.PROGRAMS[name]
    program = Program(traced(function, *arguments, stage=stage))
    costs = Costs(program)
    total = costs.total(program.main.usage)
    for opens in (False, True):
        assert costs.over(members_of(inline(program.main, opens, opens).ops)) == total
    assert sum(each.bytes for each in costs.by(lambda site: site.line).values()) == total.bytes


@pytest.mark.parametrize("stage", STAGES)
def test_only_one_branch_counts(stage):
    def either(p, x):
        return lax.cond(p, lambda: x @ x, lambda: x.T @ x)

    module = traced(either, jax.ShapeDtypeStruct((), bool), f32(100, 100), stage=stage)
    assert Stats(module).flops == pytest.approx(2e6, rel=1e-4)
    assert "2 MFLOP in all" in viewed(module, colour_by="flops").legend[0].text
    folded = viewed(module, colour_by="flops", depth=0)
    assert [box for box in folded.boxes() if box.is_folded and "2 MFLOP" in text_of(box)]


def test_a_dead_carry_costs_nothing():
    module = traced(
        lambda x: lax.scan(lambda c, _: ((c[0] + 1, c[1] @ c[1]), None), (0.0, x), None, 10)[0][0], f32(9, 9)
    )
    assert Stats(module).flops == 10
    assert "10 FLOP in all" in viewed(module, colour_by="flops").legend[0].text


class Sines(Measure):
    colourings = ("sines",)
    titles: ClassVar = {"sines": "Sines"}
    nothing = 0

    def own(self, usage, node):
        return int(node.op == "sin")

    def both(self, one, other):
        return one + other

    def times(self, value, times):
        return value * times

    def amount(self, value, colouring):
        return value

    def words(self, value, colouring):
        return f"{value} sines"

    def facts(self, value):
        return [("waves", self.words(value, "sines"))]

    def as_json(self, value):
        return {"sines": value}


def test_a_new_overlay_shows_everywhere(monkeypatch):
    def waves(x):
        return lax.scan(lambda c, _: (jnp.sin(c), None), x, None, 7)[0]

    monkeypatch.setattr(overlays, "OVERLAYS", (*overlays.OVERLAYS, Sines))
    export = exported(waves, f32(3))
    assert "7 sines · 100%" in " ".join(map(text_of, viewed(export.module, colour_by="sines").boxes()))
    assert '{"key":"waves","value":"7 sines"}' in graphtool.trace(waves, f32(3)).render("html")
    assert "7 sines" in Session(export).run("info scan").text
    assert "Sines, by line\n      7 sines  100%" in stats_text(Stats(export.module), ".")
    assert [each["sines"] for each in json.loads(stats_json(Stats(export.module)))["lines"]] == [7]


def test_a_sharding_is_in_the_page_and_the_explorer():
    mesh = jax.make_mesh((4,), ("d",), axis_types=(jax.sharding.AxisType.Explicit,))
    spread = jax.ShapeDtypeStruct((8,), "float32", sharding=jax.NamedSharding(mesh, jax.P("d")))
    assert '{"key":"sharding","value":"f32[8@d]"}' in graphtool.trace(jnp.sin, spread).render("html")
    assert "f32[8@d]" in Session(exported(jnp.sin, spread)).run("info sin").text
