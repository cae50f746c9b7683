"""Finding ops in the page, and not losing one's place, in a real Chromium."""

import functools
import json
import re
import xml.etree.ElementTree as ET

import jax.numpy as jnp
import pytest
from jax import lax
from playwright.sync_api import expect

from graphtool.analyses.stats import Stats
from graphtool.commands.diffing import render_diff
from graphtool.commands.options.settings import RenderOptions
from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.program.program import Program
from graphtool.program.search import Search
from graphtool.renderers.page.page import to_page
from graphtool.renderers.picture.style import COLOURS, Style
from graphtool.renderers.reports.stats import stats_json
from graphtool.views.figure.choice import figure_or_view
from graphtool.views.model import ViewOptions, boxes_in, plain_text
from sample_programs import transformer
from tests.helpers.pages import facts, find, heading, is_in_view, scale
from tests.helpers.support import STAGES, f32, parsed, traced
from tests.programs.models import network, unedited

SELECTED = "[data-highlight=ink]"
SCORES = "transformer.py:21"


@functools.cache
def step(stage="jaxpr", layers=24):
    return traced(transformer.train, *transformer.train_inputs(layers), stage=stage)


@functools.cache
def page_of_step():
    return to_page(step(), ViewOptions(), Style())


def chain(x):
    return jnp.tanh(jnp.cos(jnp.sin(x)))


def test_back_undoes_each_jump(show):
    page = show(traced(chain, f32(3)))
    for op in ("sin", "cos", "tanh"):
        page.locator(".node", has_text=op).click()
    page.go_back()
    expect(page.locator("#panel h2")).to_contain_text("cos")
    page.keyboard.press("b")
    expect(page.locator("#panel h2")).to_contain_text("sin")
    page.go_forward()
    expect(page.locator("#panel h2")).to_contain_text("cos")


def test_back_closes_what_a_jump_opened(show):
    page = show(page_of_step())
    before = page.locator(".node").count(), page.get_attribute("#scene", "transform")
    find(page, "layer_20 exp")
    page.go_back()
    expect(page.locator(".node")).to_have_count(before[0])
    assert page.get_attribute("#scene", "transform") == before[1]
    page.keyboard.press("Escape")
    page.keyboard.press("b")
    assert page.url.startswith("file:")


def test_every_match_can_be_stepped_to(show):
    page = show(page_of_step())
    total = find(page, "dot")
    assert total == Stats(step()).ops["dot_general"] > 500
    page.locator("#matches li button").nth(5).click()
    page.keyboard.press("n")
    assert page.inner_text("#step") == f"Matches: 7 of {total}"
    find(page, "dot_general")
    page.keyboard.press("p")
    assert page.inner_text("#step") == f"Matches: {total} of {total}"
    expect(page.locator("#matches [aria-current]")).to_be_in_viewport()
    assert heading(page) == "dot_general" and is_in_view(page, SELECTED)


def test_a_long_list_of_users_has_them_all(show):
    page = show(traced(lambda x: [(y := jnp.exp(x)), *(y * n for n in range(150))], f32(3)))
    find(page, "exp")
    page.locator("#panel .more").last.scroll_into_view_if_needed()
    expect(page.locator("#panel li button", has_text="mul")).to_have_count(150)


def test_search_finds_what_an_op_is_and_where(show):
    page = show(page_of_step())
    assert find(page, "layer_23 attention dot_general") == 18
    assert facts(page)["module"] == "layers.23.attention"
    assert find(page, "layer_2 attention dot") == 18
    assert facts(page)["module"] == "layers.2.attention"
    find(page, "layer_7")
    assert heading(page) == "layer_7"


GATHERS = """HloModule m
ENTRY e {
  p = f32[2] parameter(0)
  all-gather.1 = f32[4] all-gather(p), dimensions={0}, metadata={op_name="jit(f)/dot_product/all_gather"}
  dot.2 = f32[] dot(all-gather.1, all-gather.1), lhs_contracting_dims={0}, rhs_contracting_dims={0},
    metadata={op_name="jit(f)/dot_product/dot_general"}
  ROOT neg = f32[] negate(dot.2), metadata={op_name="jit(f)/dot_product/neg"}
}"""


@pytest.mark.parametrize(
    ("module", "queries"),
    [
        (lambda: parsed(GATHERS), {"all_gather": 1, "ALL-GATHER": 1, "dot": 1, "dot_product": 3, "%dot.2": 1, "(": 0}),
        (step, {"layer_1 attention dot": 18, f"{SCORES} dot": 72, "backward layer_3 exp": 0, "transformer.py:2": 0}),
    ],
)
def test_the_terminal_finds_the_same(show, module, queries):
    page, search = show(module()), Search(Program(module()))
    for query, expected in queries.items():
        page.fill("#search", query)
        ops = page.inner_text("#step").split()[-1]
        # The page also lists a group of that name.
        assert (
            int(ops) - page.locator("#matches li button", has_text=re.compile(f"^{re.escape(query)}$")).count()
            == expected
        ), query
        assert len(search.for_words(query)) == expected, query


def test_the_way_back_to_the_overview(show):
    page = show(page_of_step())
    overview = page.locator(".node").all_text_contents()
    for leave in (lambda: page.keyboard.press("r"), lambda: page.locator("#breadcrumb button").first.click()):
        find(page, "layer_20 exp")
        assert scale(page) >= 0.85
        leave()
        assert page.locator(".node").all_text_contents() == overview
        assert heading(page) == "exp" and "×24" in page.text_content(SELECTED) and scale(page) >= 0.6


def test_a_group_opens_at_a_readable_size_and_the_minimap_moves_the_view(show):
    page = show(page_of_step())
    for _ in range(6):
        page.keyboard.press("-")
    page.locator(".node", has_text="×24").dblclick()
    assert scale(page) >= 0.85 and is_in_view(page, ".node:has-text('layer_0')")
    assert not is_in_view(page, ".node:has-text('update')")
    box = page.locator("#minimap").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] - 8)
    assert is_in_view(page, ".node:has-text('update')")


def test_several_operands_are_a_choice(show):
    page = show(traced(lambda x: jnp.sin(x) + jnp.cos(x), f32(3)))
    for keys in (["o", "2"], ["o", "ArrowDown", "Enter"]):
        find(page, "add")
        for key in keys:
            page.keyboard.press(key)
        assert heading(page) == "cos"
    page.keyboard.press("u")
    assert heading(page) == "add"


def test_an_operand_has_the_type_that_the_op_reads(show):
    page = show(page_of_step())
    find(page, f"layer_3 forward {SCORES} dot")
    assert [facts(page)[f"operand {n}"] for n in (0, 1)] == ["f32[8,8,128,64]"] * 2
    assert page.inner_text("#panel ul").count("read as f32[8,8,128,64]") == 2


@pytest.mark.parametrize("stage", STAGES[:3])
def test_an_op_in_a_shared_body_has_its_own_calls_scope(show, stage):
    page = show(step(stage, 8))
    find(page, "layer_7 forward _where select")
    assert facts(page)["scope"].startswith("layer_7") and "layer_0" not in facts(page)["scope"]


def test_a_saved_picture_is_whole_and_has_the_selection(show):
    page = show(traced(lambda x: lax.fori_loop(0, 3, lambda _, c: (c[1] + 1, jnp.sin(c[0])), (x, x)), f32(3)))
    find(page, "sin")
    with page.expect_download() as saved:
        page.click("#save")
    text = saved.value.path().read_text()
    assert 'data-highlight="ink"' in text
    page.set_content(text)
    drawn = page.evaluate("(({x, y, width, height}) => [x, y, width, height])(document.querySelector('svg').getBBox())")
    assert drawn == pytest.approx(list(map(float, ET.fromstring(text).get("viewBox").split())), abs=0.01)


def test_a_double_click_opens_what_it_hit_in_a_narrow_window(show):
    page = show(page_of_step())
    page.set_viewport_size({"width": 700, "height": 700})
    page.keyboard.press("l")
    find(page, "layer_11 attention dot")
    page.keyboard.press("Escape")
    top = page.locator("#canvas").bounding_box()["y"]
    page.keyboard.press("f")
    page.locator(".node", has_text="feed_forward").dblclick()
    assert page.locator("#canvas").bounding_box()["y"] == top
    assert page.locator(".cluster > text").all_text_contents().count("feed_forward") == 1


def test_the_pane_starts_at_its_top_and_breaks_no_number(show):
    page = show(traced(lambda x: [(y := jnp.exp(x)), *(y * n for n in range(60))], f32(123456, 654321, 112233, 7)))
    page.set_viewport_size({"width": 500, "height": 400})
    find(page, "exp")
    page.eval_on_selector("#panel", "pane => pane.scrollTop = 300")
    page.keyboard.press("o")
    assert page.eval_on_selector("#panel", "pane => pane.scrollTop") == 0
    lines = "dd => { const range = new Range(); range.selectNodeContents(dd); return range.getClientRects().length; }"
    assert page.locator("#panel dd", has_text="123456").first.evaluate(lines) == 1


def test_a_stale_link_says_so(show):
    def link_to(page, query):
        find(page, query)
        return "#" + page.url.partition("#")[2]

    link = link_to(show(traced(lambda x: jnp.sin(x.sum()), f32(3))), "sin")
    page = show(traced(lambda x: jnp.sin(x).sum(), f32(3)), link)
    assert "does not have, or not as it was" in page.inner_text("#notice") and not page.locator(SELECTED).count()
    for stale in ("#no_such_op", "#sin&4"):
        assert show(traced(chain, f32(3)), stale).locator("#notice").is_visible()
    page = show(traced(chain, f32(3)), "#cos")
    assert heading(page) == "cos" and page.locator("#notice").is_hidden()
    link = link_to(show(traced(lambda x: chain(x), f32(3))), "sin")
    page = show(traced(lambda x: -chain(x), f32(3)), link)
    assert heading(page) == "sin" and "another version" in page.inner_text("#notice")


def test_the_theme_and_the_place_outlast_a_reload(show):
    page = show(traced(chain, f32(3)))
    find(page, "cos")
    page.keyboard.press("t")
    page.reload()
    assert page.evaluate("document.documentElement.style.colorScheme") == "dark" and heading(page) == "cos"


def test_the_help_has_every_key(show):
    page = show(traced(chain, f32(3)))
    page.keyboard.press("?")
    listed = set(page.locator("#keys kbd").all_inner_texts())
    page.keyboard.press("Escape")
    taken = "key => !document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true, cancelable: true}))"
    answered = {key for key in map(chr, range(33, 127)) if key not in "s" and page.evaluate(taken, key)}
    assert answered | {"s"} == {key for key in listed if len(key) == 1 and key.isascii()}


def test_a_diff_steps_by_its_entries(show):
    old = network(lambda number, x: jnp.abs(x) if number == 1 else x)
    new = network(lambda number, x: jnp.sin(x) if number in (3, 8) else x * x if number == 5 else x)
    explained = DiffReport(compare(old, new))
    page = show(render_diff(explained, ["html"], RenderOptions())["html"].decode())
    assert page.inner_text("#step") == f"Changes: {len(explained.entries)}" == "Changes: 3"
    assert all(words in page.inner_text("#legend") for words in ("+ added", "− removed"))
    reached = set()
    for _ in explained.entries:
        page.keyboard.press("n")
        reached.add(
            (
                " ".join(page.inner_text("#panel h2").split()[:2]),
                re.findall(r"layer_\d+", page.inner_text("#breadcrumb"))[-1],
            )
        )
    assert reached == {("+ sin", "layer_3"), ("+ mul", "layer_5"), ("− abs", "layer_1")}
    users = page.locator("[data-highlight=reduction-line] > rect").first.get_attribute("stroke")
    assert users not in COLOURS["added-line"]


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_layer_that_gains_or_loses_one_op_is_only_changed(show, is_reversed):
    sides = [network(lambda number, x: jnp.abs(x) if number == 1 else x), network(unedited)]
    explained = DiffReport(compare(*(sides[::-1] if is_reversed else sides)))
    page = show(render_diff(explained, ["html"], RenderOptions())["html"].decode())
    page.keyboard.press("r")
    groups = page.locator(".node", has_text="layer_").locator("rect")
    outlines = set(groups.evaluate_all("boxes => boxes.map(box => box.getAttribute('stroke'))"))
    assert outlines & set(COLOURS["changed-line"])
    assert not outlines & {*COLOURS["added-line"], *COLOURS["removed-line"]}


def test_a_removed_layer_has_a_place_to_go_to(show):
    explained = DiffReport(compare(network(unedited, layers=4), network(unedited, layers=3)))
    page = show(render_diff(explained, ["html"], RenderOptions())["html"].decode())
    page.keyboard.press("n")
    assert is_in_view(page, SELECTED)


def test_it_opens_on_the_figures_overview(show):
    figure = figure_or_view(Program(step()), ViewOptions())
    expected = ["".join(map(plain_text, box.lines)) for box in boxes_in(figure.parts[:1])]
    page = show(page_of_step())
    assert page.locator(".node").all_text_contents() == expected
    assert page.locator(".edge").count() == sum(
        edge.target in {box.id for box in figure.parts[0].parts} for edge in figure.edges
    )


def test_a_menu_switches_the_overlays(show):
    page = show(page_of_step())
    assert page.locator("#colouring option").all_inner_texts() == ["kind", "flops", "bytes", "memory", "dtype"]
    page.select_option("#colouring", "flops")
    figure = figure_or_view(Program(step()), ViewOptions(colour_by="flops"))
    assert page.locator(".node").all_text_contents() == [
        "".join(map(plain_text, box.lines)) for box in boxes_in(figure.parts[:1])
    ]
    assert "Share of the FLOPs" in page.inner_text("#legend")


def test_the_table_of_modules_is_tied_to_the_picture(show):
    page = show(page_of_step())
    page.keyboard.press("m")
    page.locator("#modules th", has_text="FLOPs").locator("button").click()
    modules = sorted(json.loads(stats_json(Stats(step())))["modules"], key=lambda each: -each["flops"])
    assert page.locator("#modules tbody button").all_inner_texts()[:30] == [each["path"] for each in modules[:30]]
    page.locator("#modules tr", has_text="layers.5.attention").click()
    assert re.findall(
        r"layer_\d+$|attention", "\n".join(page.locator("#breadcrumb button").all_inner_texts()), re.M
    ) == ["layer_5", "attention"]
    find(page, "layer_9 feed_forward forward tanh")
    assert page.inner_text("#modules [aria-current]").startswith("layers.9.feed_forward")


def test_a_line_selects_its_ops_and_the_reverse(show):
    page = show(page_of_step())
    find(page, "layer_9 forward tanh")
    assert "jax.nn.gelu" in page.inner_text("#source .own") and page.locator("#source .keyword").count()
    page.locator("#source .line", has_text="query.shape[-1]").click()
    assert facts(page)["source"].endswith(SCORES) and facts(page)["module"] == "layers.9.attention"
    assert page.inner_text("#step").startswith(SCORES)
    # A page may be passed on, so it has only the code that made ops.
    assert "def predict_inputs" not in page.content().replace("</span>", "") and "predict_inputs" not in page.content()


def test_a_selection_is_followed_through_the_stages(show):
    stages = {stage: step(stage, 3) for stage in STAGES}
    page = show(to_page(step("jaxpr", 3), ViewOptions(), Style(), stages))
    find(page, "layer_1 forward tanh")
    first = facts(page)
    for stage in STAGES[1:]:
        page.locator("#stages button", has_text=re.compile(f"^{stage}$")).click()
        assert facts(page)["op"].endswith("tanh") and facts(page)["module"] == first["module"]
        assert is_in_view(page, SELECTED)
    assert "fusion" in facts(page)
    page.reload()
    assert "fusion" in facts(page)
    page.keyboard.press("g")
    assert facts(page) == first
    page.go_back()
    expect(page.locator("#stages [aria-pressed=true]")).to_have_text("optimized")
