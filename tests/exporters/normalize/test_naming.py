"""Stable names, beside the names that a dialect gives."""

import pytest

from sample_programs import control_flow
from tests.helpers.support import f32, parsed, traced

CLASHING = """HloModule m
main { arg1 = f32[] parameter(0)
  ROOT call = f32[] negate(arg1) }
ENTRY negate.2 { p = f32[] parameter(0), metadata={op_name="abs"}
  q = f32[] parameter(1)
  negate.1 = f32[] negate(p)
  negate = f32[] negate(q)
  abs = f32[] negate(q)
  ROOT r = f32[] call(abs), to_apply=main }
"""


def assert_no_name_is_anothers_own(module):
    named = [thing for each in module.computations.values() for thing in (each, *each.parameters, *each.nodes)]
    assert not [
        (one.name, other.name) for one in named for other in named if one.name == other.original and one is not other
    ]


def test_ops_parameters_and_computations_keep_clear_of_each_other():
    assert_no_name_is_anothers_own(parsed(CLASHING))


@pytest.mark.parametrize("stage", ["hlo", "optimized"])
def test_names_in_what_xla_makes(stage):
    assert_no_name_is_anothers_own(traced(control_flow.rnn, f32(3, 3), f32(7, 3), stage=stage))


def test_names_do_not_follow_xlas_numbers():
    def names(first):
        lines = "".join(f"negate.{number} = f32[] negate(p)\n" for number in range(first, first + 4))
        return parsed(f"ENTRY e {{ p = f32[] parameter(0)\n{lines}}}").main.names()

    assert names(1) == names(3) == names(70)
