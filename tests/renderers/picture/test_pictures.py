"""DOT and SVG."""

import re
import subprocess
import xml.etree.ElementTree as ET

import jax.numpy as jnp
import pydot
import pytest

from graphtool.renderers.picture import engine
from graphtool.renderers.picture.layout import lay_out
from graphtool.renderers.picture.picture import Picture
from graphtool.renderers.picture.style import COLOURS, Style
from graphtool.views.model import ViewOptions
from tests.helpers.support import STAGES, f32, traced
from tests.programs import zoo
from tests.programs.models import AWKWARD, awkward_module


def picture(module, graphviz, style=None, **options):
    return Picture(module, ViewOptions(**options), style or Style(), graphviz)


def texts(svg):
    return ["".join(each.itertext()) for each in ET.fromstring(svg).iter() if each.tag.endswith("}text")]


def test_names_stay_text_in_svg(graphviz):
    svg = picture(awkward_module(), graphviz).render("svg")
    assert {AWKWARD, "tree['<b>']  f32[2]"} <= set(texts(svg))
    assert not re.search(rb"<script|<b>|url\(|@import|href", svg)


def test_names_stay_text_when_graphviz_draws_our_dot():
    source = picture(awkward_module(), None).render("dot")
    drawn = subprocess.run([engine.program(), "-Tsvg"], input=source, capture_output=True, check=True).stdout
    assert AWKWARD in texts(drawn)
    assert f"{AWKWARD}/sin" in " ".join(value for each in ET.fromstring(drawn).iter() for value in each.attrib.values())


def test_dot_has_the_boxes_and_edges_of_the_view():
    drawn = picture(traced(*zoo.PROGRAMS["rnn"][:1], *zoo.PROGRAMS["rnn"][1]), None)
    (graph,) = pydot.graph_from_dot_data(drawn.render("dot").decode())

    def names(holder):
        return {node.get_name() for node in holder.get_nodes()}.union(*map(names, holder.get_subgraphs()))

    assert names(graph) - {"graph", "node", "edge"} == {box.id for box in drawn.view.boxes()}
    assert len(graph.get_edges()) == len(drawn.view.edges)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", ["gradient", "rnn", "collatz", "shard_map", "scan_gradient", "pallas"])
def test_no_edge_crosses_a_title(name, stage, graphviz):
    function, arguments = zoo.PROGRAMS[name]
    layout = lay_out(picture(traced(function, *arguments, stage=stage), None).view, Style(), graphviz)
    points = [point for route in layout.routes for point in route.samples()]
    for cluster, title in layout.titles.items():
        is_crossed = any(title.left < x < title.right and title.bottom < y < title.top for x, y in points)
        assert not is_crossed or cluster in layout.crossed
    assert not layout.crossed or name in ("scan_gradient", "pallas")


def test_svg_has_a_node_and_a_source_line_for_each_box(graphviz):
    drawn = picture(traced(zoo.PROGRAMS["gradient"][0], f32(5)), graphviz)
    boxes = [each for each in ET.fromstring(drawn.render("svg")).iter() if each.get("class") == "node"]
    assert len(boxes) == len(drawn.view.boxes())
    assert all("sample_programs/tanh_gradient.py:" in box[0].text for box in boxes[1:-1])


def test_themes(graphviz):
    module = traced(jnp.sin, f32(2))
    auto, light, dark = (
        picture(module, graphviz, Style(theme=theme)).render("svg").decode() for theme in ("auto", "light", "dark")
    )
    assert all(colour in auto for colour in COLOURS["page"])
    assert COLOURS["page"][1] not in light
    assert COLOURS["page"][0] not in dark


def luminance(colour):
    channels = [int(colour[i : i + 2], 16) / 255 for i in (1, 3, 5)]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", [0, 1], ids=["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks(theme):
    for fill in (name for name in COLOURS if f"{name}-line" in COLOURS):
        for ink in ("ink", "faint", "weight"):
            low, high = sorted(luminance(COLOURS[name][theme]) + 0.05 for name in (fill, ink))
            assert high / low >= 4.5, (fill, ink)


def test_direction(graphviz):
    def size(direction):
        svg = picture(traced(lambda x: jnp.exp(jnp.sin(x) + 1) * 2, f32(2)), graphviz, Style(direction)).render("svg")
        return [float(each) for each in ET.fromstring(svg).get("viewBox").split()[2:]]

    (width, height), (across, down) = size("down"), size("right")
    assert width < height
    assert across > down


def test_a_default_picture_fits_a_page(graphviz):
    def tall(x):
        for number in range(140):
            x = (
                [jnp.sin, jnp.cos, jnp.exp, jnp.tanh, jnp.abs][number * number % 139 % 5](x) ** (number + 2)
                if number % 2
                else x.cumsum()
            )
        return x

    width, height = map(
        float, ET.fromstring(picture(traced(tall, f32(2)), graphviz).render("svg")).get("viewBox").split()[2:]
    )
    assert width <= 3000
    assert height <= 6000


def test_a_huge_picture_is_laid_out_in_sheets_and_loses_no_edge(graphviz):
    def chain(x):
        for _ in range(400):
            x = jnp.sin(x)
        return x

    drawn = picture(traced(chain, f32()), graphviz, draw_all=True)
    shapes = lay_out(drawn.view, Style(), graphviz).shapes
    tops = [shapes[box.id].top for box in drawn.view.boxes()]
    assert tops == sorted(set(tops), reverse=True)
    assert len(drawn.view.edges) + " ".join(texts(drawn.render("svg"))).count("reads #") == 401


def test_dot_gives_each_line_the_size_that_the_svg_has(graphviz):
    drawn = picture(traced(jnp.tanh, f32(4096)), graphviz, colour_by="bytes")
    lines = [each for each in ET.fromstring(drawn.render("svg")).iter() if each.tag.endswith("}tspan")]
    share = next(each for each in lines if "100%" in each.text)
    painted = re.search(r'point-size="([\d.]+)">[^<]*100%', drawn.render("dot").decode())
    assert float(painted[1]) == float(share.get("font-size"))
