"""Put the viewer's markup, style, scripts and data into one file."""

import dataclasses
import json
import re
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from graphtool.ir import Module
from graphtool.ir.syntax import printable
from graphtool.program.program import Program
from graphtool.renderers.page.data import StageData
from graphtool.renderers.page.sharing import Shared
from graphtool.renderers.page.sources import Sources
from graphtool.renderers.picture.markup import xml_text
from graphtool.renderers.picture.style import COLOURS, FONT_STACK, Style
from graphtool.views.browsing import build_tree
from graphtool.views.figure.choice import boxes_of_figure, overview_of
from graphtool.views.model import ViewOptions

# Each after those that it imports.
_SCRIPTS = (
    *("model", "search", "links", "counterparts", "layout", "drawing", "camera", "minimap"),
    *("elements", "panel", "results", "source", "table", "viewer", "app"),
)


def _asset(path: str) -> str:
    return (files(__package__) / "assets" / path).read_text(encoding="utf-8")


def to_page(module: Module, wanted: ViewOptions, style: Style, every_stage: Mapping[str, Module] = {}) -> str:
    """`every_stage` takes the module's place, where it is given."""
    shared, sources, stages = Shared(), Sources(), []
    for name, each in (every_stage or {module.dialect: module}).items():
        program = Program(each)
        # Only the compiled program has times.
        is_timed_elsewhere = wanted.colour_by == "time" and every_stage and not each.report.timing
        options = dataclasses.replace(wanted, colour_by="kind") if is_timed_elsewhere else wanted
        if tree := build_tree(
            program, options, overview_of(program, options), partial(boxes_of_figure, program, options)
        ):
            stage = StageData(tree, options.colour_by, shared, sources)
            stages.append({"name": name, **stage.as_json(options.stops)})
    title = printable(module.name if every_stage else f"{module.name} ({module.dialect})")
    data: dict[str, Any] = {
        "title": title,
        "stages": stages,
        "shared": shared.as_json(),
        "sources": sources.as_json(),
        "report": wanted.report,
        "colouring": wanted.colour_by,
        "colours": COLOURS,
        "font": FONT_STACK,
        "theme": style.theme,
        "direction": "LR" if style.direction == "right" else "TB",
    }
    # The scripts are modules so that they can be linted. In one scope they need no imports.
    scripts = (re.sub(r"^import .*\n|^export ", "", _asset(f"{name}.js"), flags=re.M) for name in _SCRIPTS)
    parts = {
        "title": xml_text(title),
        "style": _asset("page.css"),
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        "library": f"/* dagre and graphlib\n\n{_asset('vendor/dagre.LICENSE')}*/\n{_asset('vendor/dagre.min.js')}",
        "script": "\n".join(scripts),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _asset("page.html"))
