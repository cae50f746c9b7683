"""What current versions of XLA write in a dump, and what they leave out."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxlib._hlo import hlo_module_from_text

from graphtool.commands.file_steps import compile_file
from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError
from graphtool.exporters.hlo.parser import parse_hlo
from graphtool.exporters.options import StageOptions
from graphtool.ir import lookup
from graphtool.usercode.frames import FrameMaker
from tests.helpers.support import f32, nodes, parsed

PAIR = "(f32[2,3]{0,1}, /*index=1*/s32[])"


def entry(*lines, header=""):
    return "\n".join([f"HloModule m{header}", "ENTRY e {", *lines, "}", ""])


def export(text):
    return parse_hlo(text, "dump", FrameMaker(is_dump=True))


COMPACT = entry(
    f"p = ({PAIR}, f32[]) parameter(0)",
    "p_1 = f32[] negate(f32[] %p#1)",
    'a = f32[2,3]{0,1} add(%p#0#0, p#0#0), frontend_attributes={note="p#1"}',
    "ROOT t = (f32[], f32[2,3]{0,1}, s32[]) tuple(p_1, a, %p#0#1), control-predecessors={%p#1}",
)
IN_FULL = entry(
    f"p = ({PAIR}, f32[]) parameter(0)",
    "scalar = f32[] get-tuple-element(p), index=1",
    f"pair = {PAIR} get-tuple-element(p), index=0",
    "matrix = f32[2,3]{0,1} get-tuple-element(pair), index=0",
    "count = s32[] get-tuple-element(pair), index=1",
    "n = f32[] negate(scalar)",
    'a = f32[2,3]{0,1} add(matrix, matrix), frontend_attributes={note="p#1"}',
    "ROOT t = (f32[], f32[2,3]{0,1}, s32[]) tuple(n, a, count), control-predecessors={scalar}",
)


def test_an_element_as_an_operand_is_a_get_tuple_element():
    assert compare(parsed(COMPACT), parsed(IN_FULL)).same


def test_the_native_text_has_the_elements_written_out_for_any_xla():
    as_xla_reads_them = (hlo_module_from_text(text).to_string() for text in (export(COMPACT).native, IN_FULL))
    assert compare(*map(parsed, as_xla_reads_them)).same


@pytest.mark.parametrize(
    ("operand", "problem"), [("p#2", "it has 2 elements"), ("p#1#0", "not a tuple"), ("q#0", "q is not defined")]
)
def test_an_element_that_is_not_there(operand, problem):
    with pytest.raises(GraphtoolError, match=f"dump:4: .*{problem}"):
        parsed(entry(f"p = {PAIR} parameter(0)", f"ROOT n = s32[] negate({operand})"))


def test_shorthand_does_not_fill_in_a_constant_that_is_left_out():
    huge = "f32[40000,40000]"
    module = parsed(entry(f"c = {huge} constant({{...}}) // ...", f"ROOT a = add(c, {huge} constant({{...}}))"))
    assert [(node.op, lookup(node.attributes, "value"), node.results[0].type) for node in module.main.nodes] == [
        ("constant", "[...]", huge),
        ("constant", "[...]", huge),
        ("add", "", huge),
    ]


def test_shorthand_is_refused_where_a_part_of_a_value_is_left_out():
    with pytest.raises(GraphtoolError, match="dump:4: "):
        parsed(entry("c = (f32[40], s32[]) constant(({...}, 1))", "ROOT g = get-tuple-element(c), index=0"))


def test_a_dump_without_its_constants_is_not_compiled():
    with pytest.raises(GraphtoolError, match="xla_dump_large_constants"):
        compile_file(export(entry("ROOT c = f32[40] constant({...})")), "dump", StageOptions("optimized"), 60, False)


def test_a_recovery_table_as_the_installed_xla_prints_it():
    inner = entry("p = f32[4] parameter(0)", r"ROOT r = f32[2,2] reshape(p), metadata={op_name=\"a{//b\"}")
    header = f', origin_recovery_table={{\n{{"old"}} : {{"new"}},\n"\n{inner}"\n}}'
    text = entry("x = f32[4] parameter(0)", 'ROOT n = f32[4] negate(x), origin={{"new"}}', header=header)
    for each in (text, hlo_module_from_text(text).to_string()):
        module = parsed(each)
        assert [node.op for node in nodes(module)] == ["negate"]
        assert "a{//b" in lookup(module.attributes, "origin_recovery_table")


def test_replica_groups_that_hold_a_comma():
    groups = "mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'a'}"
    text = entry("p = f32[4] parameter(0)", f"ROOT g = f32[8] all-gather(p), replica_groups={groups}, dimensions={{0}}")
    assert parsed(text).main.nodes[0].attributes == (("dimensions", "{0}"), ("replica_groups", groups))


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("s32[2] constant(?)", ["{1 23}", "{12 3}"]),
        ('f32[] custom-call(), backend_config={"name":"?"}', ["a b", "a\xa0b", "ab", "a\ufeffb"]),
    ],
)
def test_different_values_are_spelled_differently(template, values):
    spellings = {parsed(entry("ROOT c = " + template.replace("?", each))).main.nodes[0].attributes for each in values}
    assert len(spellings) == len(values)


def test_a_combined_collective_lies_where_its_first_part_did():
    name = "jit(step)/(transpose(jvp(layer_0))/mlp/psum:transpose(jvp(layer_1))/mlp/psum)"
    module = parsed(entry("p = f32[4] parameter(0)", f'ROOT n = f32[4] negate(p), metadata={{op_name="{name}"}}'))
    assert module.main.nodes[0].origin[:2] == (("layer_0", "mlp"), "backward")


@pytest.mark.parametrize("filler", [1, 3000])
@pytest.mark.parametrize(("value", "is_same"), [(1, True), (2, False)])
def test_the_order_of_a_configs_keys_is_no_change(filler, value, is_same):
    def module(config):
        return parsed(entry(f"ROOT c = f32[] custom-call(), backend_config={json.dumps(config, separators=',:')}"))

    assert compare(module({"a": "x" * filler, "b": 1}), module({"b": value, "a": "x" * filler})).same == is_same


@pytest.mark.parametrize(("index", "is_same"), [(0, True), (1, False)])
def test_compact_text_cannot_say_that_an_element_is_dead_repeated_or_annotated(index, is_same):
    pair = "p = (f32[], f32[]) parameter(0)"
    in_full = entry(
        pair,
        "dead = f32[] get-tuple-element(p), index=1",
        'a = f32[] get-tuple-element(p), index=0, frontend_attributes={note="a"}, sharding={replicated}',
        f"b = f32[] get-tuple-element(p), index={index}",
        "ROOT s = f32[] add(a, b)",
    )
    assert compare(parsed(entry(pair, "ROOT s = f32[] add(p#0, p#0)")), parsed(in_full)).same == is_same


def test_a_dumps_text_is_its_proto(folder):
    def f(x):
        carry, _ = jax.lax.scan(lambda c, row: (jnp.tanh(c + row + np.arange(40.0)), c.sum()), x[0], x)
        return carry, jnp.linalg.qr(x)

    dumping = {"xla_dump_to": str(folder / "dump"), "xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": True}
    jax.jit(f, donate_argnums=0).lower(f32(40, 40)).compile(dumping)
    texts = sorted(folder.glob("dump/*optimizations.txt"))
    assert len(texts) == 2
    for text in texts:
        assert compare(parsed(text.read_bytes()), parsed(text.with_suffix(".hlo.pb").read_bytes())).same, text.name
