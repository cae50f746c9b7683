"""The reports of commits to a PyTorch model."""

import functools

import pytest

from graphtool.compare.verdict import compare
from tests.helpers.committing import entries, names_in
from tests.helpers.frameworks import traced_torch
from tests.programs.commits.edits import COMMITS

pytest.importorskip("torch")


@functools.cache
def traced(*edits):
    with names_in("torch", edits) as names:
        return traced_torch(names["step"], inputs=names["inputs"])


@pytest.mark.parametrize("name", [name for name, commit in COMMITS.items() if commit.model == "torch"])
def test_the_report_says_what_was_done(name):
    COMMITS[name].check(entries(compare(traced(), traced(*COMMITS[name].edits))))
