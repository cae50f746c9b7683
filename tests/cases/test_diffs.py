"""Each pair of programs in diffs/ gives the report that is stored beside it.

A case has `before`, `after` and their `ARGUMENTS`. It may set a `STAGE`, `NEW_ARGUMENTS` or a `NEW_STAGE` for `after`,
and `EACH_OP = False` where its ops differ between versions of JAX.
"""

import re

import pytest

from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.renderers.reports.comparison import entry_line
from tests.helpers.cases import assert_as_expected, cases_in, imported, name_of
from tests.helpers.support import traced


def report_of(program):
    stage = getattr(program, "STAGE", "jaxpr")
    old = traced(program.before, *program.ARGUMENTS, stage=stage)
    new = traced(
        program.after, *getattr(program, "NEW_ARGUMENTS", program.ARGUMENTS), stage=getattr(program, "NEW_STAGE", stage)
    )
    return DiffReport(compare(old, new))


def as_text(report, each_op):
    lines = list(map(entry_line, report.entries))
    if each_op:
        lines += ["", report.headline, *map(entry_line, report.op_entries)]
    return re.sub(r"\S*tests/cases/diffs/\w+\.py:", "line ", "\n".join(lines)) + "\n"


@pytest.mark.parametrize("case", cases_in("diffs"), ids=name_of)
def test_diff(case):
    program = imported(case)
    assert_as_expected(case, as_text(report_of(program), getattr(program, "EACH_OP", True)))
