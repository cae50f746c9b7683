"""Each program in pictures/ gives the picture in place that is stored beside it, as an outline of its boxes."""

import re

import pytest

from graphtool.program.program import Program
from graphtool.views.figure.choice import picture_in_place
from graphtool.views.model import Cluster, ViewOptions, plain_text
from tests.helpers.cases import assert_as_expected, cases_in, module_and_options, name_of
from tests.helpers.support import text_of


def outline(parts, indent=""):
    for part in parts:
        if isinstance(part, Cluster):
            yield indent + plain_text(part.title)
            yield from outline(part.parts, indent + "    ")
        else:
            yield f"{indent}[{text_of(part)}]"


def as_outline(view):
    """How many ops a function takes, and how XLA numbers them, change with JAX's version."""
    text = re.sub(r"\b\d[\d,]* ops?\b", "N ops", "\n".join(outline(view.parts)))
    return re.sub(r"(?<=[a-z_])\.\d+\b", "", text) + "\n"


@pytest.mark.parametrize("case", cases_in("pictures"), ids=name_of)
def test_picture(case):
    module, options = module_and_options(case)
    assert_as_expected(case, as_outline(picture_in_place(Program(module), ViewOptions(**options))))
