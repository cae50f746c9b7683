"""The HTML viewer, in a real Chromium."""

import xml.etree.ElementTree as ET

import jax.numpy as jnp
import pytest

from graphtool.ir.calls import inlined_sizes
from graphtool.program.flow import Op
from graphtool.program.program import Program
from graphtool.renderers.picture.style import COLOURS
from graphtool.views.browsing import build_tree
from graphtool.views.figure.choice import overview_of
from graphtool.views.model import ViewOptions
from tests.helpers.pages import heading
from tests.helpers.support import f32, traced
from tests.programs import zoo
from tests.programs.models import AWKWARD, awkward_module, model


@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("stage", ["jaxpr", "optimized"])
def test_every_op_of_every_layer_can_be_reached(train, stage):
    module = model(stage, train).module
    program = Program(module)
    ops = [
        part
        for parts in build_tree(program, ViewOptions(), overview_of(program, ViewOptions())).parts.values()
        for part in parts
        if isinstance(part, Op)
    ]
    assert len(set(ops)) == len(ops)
    assert sum(op.count for op in ops) == inlined_sizes(module)[module.entry]


def test_names_stay_text(show):
    page = show(awkward_module())
    page.locator(".node", has_text="sin").click()
    assert AWKWARD in page.inner_text("#breadcrumb")
    assert AWKWARD in page.text_content("#scene")
    assert "Chris Pettitt" in page.content()


def test_groups_search_details_and_links(show):
    page = show(model().module)
    closed = page.locator(".node").count()
    page.locator(".node", has_text="×12").dblclick()
    assert page.locator(".node").count() == closed + 11
    page.keyboard.press("Enter")
    assert page.locator(".node").count() == closed
    page.keyboard.press("/")
    page.keyboard.type("layer_7 softmax exp")
    page.keyboard.press("Enter")
    assert heading(page) == "exp"
    assert all(part in page.inner_text("#breadcrumb") for part in ("layer_7", "attention", "softmax"))
    assert "jax.nn.softmax(scores)" in page.inner_text("#panel pre")
    marked = [page.locator(f"[data-highlight={colour}]").count() for colour in ("ink", "back", "reduction-line")]
    assert marked == [1, 1, 2]
    link = "#" + page.url.partition("#")[2]
    page.keyboard.press("o")
    assert heading(page) == "sub"
    page.keyboard.press("ArrowLeft")
    assert heading(page).lstrip("_") == "softmax"
    page = show(model().module, link)
    assert heading(page) == "exp"
    assert "layer_7" in page.inner_text("#breadcrumb")


def test_pan_zoom_theme_and_saving(show):
    page = show(traced(jnp.sin, f32(2)))
    views = [page.get_attribute("#scene", "transform")]
    page.mouse.move(50, 300), page.mouse.down(), page.mouse.move(90, 350), page.mouse.up()
    views.append(page.get_attribute("#scene", "transform"))
    page.keyboard.press("+")
    views.append(page.get_attribute("#scene", "transform"))
    page.keyboard.press("f")
    assert len(set(views)) == 3
    assert page.get_attribute("#scene", "transform") == views[0]
    page.keyboard.press("t")
    with page.expect_download() as saved:
        page.click("#save")
    picture = ET.parse(saved.value.path()).getroot()
    assert picture[0].get("fill") == COLOURS["page"][1]
    assert sum(each.get("class") == "node" for each in picture.iter()) == 3


def test_every_kind_of_program_opens(show):
    for function, arguments in [*zoo.PROGRAMS.values(), (lambda: None, [])]:
        page = show(traced(function, *arguments))
        assert (page.locator(".node").count() > 0) == bool(arguments)


def test_edges_join_the_boxes(show):
    page = show(traced(lambda x: jnp.cos(jnp.sin(x)), f32(3)))
    assert page.locator("g.edge").count() == 3
