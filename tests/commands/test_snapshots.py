"""A snapshot in an earlier format lacks facts that a trace now has, and passes all the same until the code changes."""

import jax
import pytest

from graphtool.compare.verdict import compare
from graphtool.ir.dialects.concealing import concealed
from graphtool.renderers.text import render_text
from tests.helpers.support import f32, parsed, traced


def saved_as(version, module):
    return parsed(render_text(module._replace(version=version)))


@pytest.mark.parametrize("version", [1, 2])
def test_a_donation_counts_in_any_version(version):
    def donating(position):
        return traced(jax.jit(lambda a, b: (a + 1, b + 1), donate_argnums=position), f32(3), f32(3), stage="hlo")

    assert [compare(saved_as(version, donating(0)), donating(each)).same for each in (0, 1)] == [True, False]


def test_an_attribute_that_is_no_longer_written_is_kept_and_is_no_change():
    module = traced(lambda x: -x, f32(3), stage="hlo")
    stored = saved_as(2, module._replace(attributes=(*module.attributes, ("inner_donation", "true"))))
    assert "inner_donation" in render_text(stored)
    assert compare(stored, module).same


@pytest.mark.parametrize(("version", "is_same"), [(1, True), (2, False)])
def test_a_fact_counts_only_from_the_version_that_records_it(version, is_same):
    def draw(key):
        return jax.random.bits(key)

    old, new = (traced(each, jax.random.key(0)) for each in (draw, jax.threefry_partitionable(False)(draw)))
    assert compare(saved_as(version, old), new).same == is_same


def test_a_policy_that_was_stored_as_text_equals_its_digest_and_is_not_shown():
    def with_policy(text):
        module = traced(jax.checkpoint(lambda x: -x), f32(3))
        return module.with_nodes(lambda node: node._replace(attributes=(("policy", text),)) if node.calls else node)

    stored = saved_as(2, with_policy('keep("swordfish")'))
    assert compare(stored, with_policy(concealed('keep("swordfish")'))).same
    (change,) = compare(stored, with_policy(concealed('keep("other")'))).changes
    assert "swordfish" not in str(change.differences)


@pytest.mark.parametrize(("order", "is_same"), [("1,0", True), ("0,1", False)])
def test_version_1_kept_the_devices_of_replica_groups_apart(order, is_same):
    stored = """# graphtool text 1
module m hlo
entry @main
  input p: f32[4]
  g = all-gather(p) -> f32[8] with {device_ids=`([2,2]T(1,0)) {'a'}`, replica_groups=`mesh['a'=2,'b'=2]`}
  output g
end
"""
    groups = f"mesh['a'=2,'b'=2], device_ids=([2,2]T({order})) {{'a'}}"
    dump = f"e {{ p = f32[4] parameter(0)\n ROOT g = f32[8] all-gather(p), replica_groups={groups} }}"
    assert compare(parsed(stored), parsed(dump)).same == is_same
