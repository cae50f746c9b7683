"""Short ways to get a figure, and to read its panels."""

import re

from graphtool.program.program import Program
from graphtool.views.figure.build import build_figure
from graphtool.views.figure.choice import figure_or_view
from graphtool.views.model import ViewOptions, plain_text
from tests.helpers.support import op_counts, parsed


def figure(module, **options):
    return _checked(figure_or_view(Program(module), ViewOptions(**options)), module)


def figure_of_any_size(module, **options):
    """Also of a program so small that a command would draw it op by op."""
    graph = Program(module).graph
    return _checked(build_figure(graph, graph.start, module.name, ViewOptions(**options)), module)


def _checked(view, module):
    assert view.is_figure
    assert sum(box.ops for box in view.boxes()) == op_counts(module).total()
    return view


def without_metadata(export):
    return parsed(re.sub(r", metadata=\{[^}]*\}", "", export.native))


def title_of(box):
    return plain_text(box.lines[0])


def names(panel):
    """Of its boxes in order, without those that only give the type of an entry or an exit."""
    return [title_of(box) for box in panel.parts if box.kind != "layout" or box.shape != "pill"]


def box_named(panel, title):
    (found,) = [box for box in panel.parts if title_of(box) == title]
    return found


def opened(view, box):
    (panel,) = [each for each in view.clusters() if box.badge and each.badge == box.badge]
    return panel


def overview(view):
    return view.clusters()[0]
