"""Pictures coloured by sharding and by element type."""

import jax
import jax.numpy as jnp
import pytest

from graphtool.program.program import Program
from graphtool.renderers.page.page import to_page
from graphtool.renderers.picture.picture import Picture
from graphtool.renderers.picture.style import Style
from graphtool.views.figure.choice import figure_or_view
from graphtool.views.model import ViewOptions, plain_text
from tests.helpers.support import STAGES, f32, parsed, text_of, traced, viewed
from tests.programs import spread

BY_SHARDING = ViewOptions(colour_by="sharding")


def colour_named(view, name):
    words = [span.text.strip() for span in view.legend]
    return view.legend[words.index(name) - 1].emphasis


@pytest.mark.parametrize("stage", STAGES)
def test_types_colours_and_changes(stage):
    view = viewed(traced(spread.step, *spread.step_inputs(), stage=stage, with_shardings=True), colour_by="sharding")
    hidden = [box for box in view.boxes() if "f32[16@data,40@model]" in plain_text(box.lines[0])]
    assert {box.shade for box in hidden} == {colour_named(view, "data + model")}
    changes = sorted(text_of(box).rpartition(" over ")[2] for box in view.boxes() if box.is_flagged)
    assert changes == (["data", "model"] if stage == "optimized" else ["data", "data", "model"])


def test_constraints_loops_and_shard_maps():
    view = viewed(traced(spread.layered, *spread.layered_inputs(), with_shardings=True), colour_by="sharding")
    texts = {box.lines[0][0].text: text_of(box) for box in view.boxes()}
    assert "f32[16,24@data]" in texts["sharding_constraint"]
    assert "» reshards f32[16@data,24@model]" in texts["sharding_constraint"]
    assert "f32[24,24@model]" in texts["xs"]
    assert "f32[8,12]{V:(data,model)}" in texts["sin"]
    assert "» reshards f32[16,24@data]" in texts["sin"]
    assert "f32[8,24@model]" in texts["result[2]"]


def test_a_figure():
    def block(x, up, down):
        return x + jax.nn.gelu(x @ up) @ down

    def model(params, x):
        for up, down in params:
            x = block(x, up, down)
        return x

    params = [(spread.placed((12, 40), None, "model"), spread.placed((40, 12), "model"))] * 6
    view = figure_or_view(
        Program(traced(model, params, spread.placed((16, 12), "data"), with_shardings=True)), BY_SHARDING
    )
    assert view.is_figure
    assert "f32[16@data,40@model]" in [edge.label for edge in view.edges]
    assert any("f32[40@model,12]" in text_of(box) and "» contracts over model" in text_of(box) for box in view.boxes())


def test_a_file_shows_only_what_it_states():
    module = parsed("""HloModule m, is_scheduled=true, num_partitions=4
        ENTRY e { a = f32[2,4] parameter(0), sharding={devices=[4,1]<=[4]}\n ROOT s = f32[2,4] sine(a) }""")
    given, sine, _ = viewed(module, colour_by="sharding").boxes()
    assert ("f32[8/4,4]" in text_of(given), "f32[2,4]" in text_of(sine), sine.shade) == (True, True, "none")


def test_a_jaxpr_that_was_not_propagated_claims_nothing_for_its_ops():
    view = viewed(traced(spread.step, *spread.step_inputs()), colour_by="sharding")
    assert {box.shade for box in view.boxes() if box.kind != "input" and not box.is_dead} == {"none"}


def test_the_names_of_axes_stay_text(graphviz):
    module = traced(jnp.sin, spread.placed((8,), "<b>&", over=spread.mesh(names=("<b>&", "y"))), with_shardings=True)
    picture = Picture(module, BY_SHARDING, Style(), graphviz)
    assert "f32[8@<b>&]" in text_of(picture.view.boxes()[1])
    for text in (
        *(picture.render(each).decode() for each in ("svg", "dot", "mermaid")),
        to_page(module, BY_SHARDING, Style()),
    ):
        assert "<b>&" not in text


def test_a_group_of_several_element_types():
    @jax.jit
    def both(x):
        return jnp.sin(x), jnp.cos(jnp.exp(x.astype("bfloat16"))), x > 0

    module = traced(lambda x: both(x), f32(64))
    view = viewed(module, colour_by="dtype")
    shades = {box.lines[0][0].text: box.shade for box in view.boxes()}
    assert [shades[op] for op in ("sin", "cos", "gt")] == [colour_named(view, each) for each in ("f32", "bf16", "bool")]
    (group,) = [box for box in viewed(module, colour_by="dtype", depth=0).boxes() if box.is_folded]
    assert group.shade == "mixed" and "bf16 50% · f32 50% · with bool" in text_of(group)
    assert '"dtype"' in to_page(module, ViewOptions(), Style())
