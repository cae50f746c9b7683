"""StableHLO from earlier releases, and with ops that jaxlib does not know."""

import numpy as np
import pytest

from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError
from graphtool.exporters import private
from graphtool.exporters.stablehlo.convert import convert_stablehlo
from graphtool.exporters.stablehlo.parsing import parse_stablehlo
from graphtool.ir import lookup
from graphtool.usercode.frames import FrameMaker
from tests.helpers.support import nodes, parsed

T = "tensor<2x2xf32>"
BITS = np.random.default_rng(0).random(107) < 0.5
REDUCER = """({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = mhlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32> })"""


def function(body):
    return f"func.func @main(%x: {T}, %s: tensor<f32>) {{\n{body}\nreturn\n}}\n"


def read(text):
    return convert_stablehlo(parse_stablehlo(text, private.mlir_context()).module, FrameMaker(is_dump=True))


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        (
            f'"stablehlo.transpose"(%x) {{permutation = ?}} : ({T}) -> {T}',
            "dense<[1, 0]> : tensor<2xi64>",
            "array<i64: 1, 0>",
        ),
        (
            f'"stablehlo.dynamic_slice"(%x, %i, %i) {{slice_sizes = ?}} : ({T}, tensor<i32>, tensor<i32>) -> {T}',
            "dense<2> : tensor<2xi64>",
            "array<i64: 2, 2>",
        ),
        (
            f'"stablehlo.broadcast_in_dim"(%s) <{{broadcast_dimensions = ?}}> : (tensor<f32>) -> {T}',
            "dense<> : tensor<0xi64>",
            "array<i64>",
        ),
        (
            f'"stablehlo.reduce"(%x, %s) {REDUCER} {{dimensions = ?}} : ({T}, tensor<f32>) -> tensor<2xf32>',
            "dense<1> : tensor<1xi64>",
            "array<i64: 1>",
        ),
        (
            f'"stablehlo.compare"(%x, %x) {{comparison_direction = #stablehlo<?>}} : ({T}, {T}) -> tensor<2x2xi1>',
            '"comparison_direction LT"',
            "comparison_direction LT",
        ),
        (f"stablehlo.convert? : ({T}) -> tensor<2x2xf16>", "(%x)", " %x"),
        (
            "stablehlo.constant dense<?> : tensor<107xi1>",
            f'"0x{np.packbits(BITS, bitorder="little").tobytes().hex()}"',
            str(BITS.tolist()).lower(),
        ),
    ],
    ids=["array", "splat", "empty", "after a region", "enum", "parentheses", "packed booleans"],
)
def test_old_syntax_reads_as_todays(template, old, new):
    unchanged = f"""%i = stablehlo.constant dense<0> : tensor<i32>
        %m = "mhlo.reverse"(%x) {{dimensions = dense<0> : tensor<1xi64>}} : ({T}) -> {T}
        %0 = """
    before, after = (read(function(unchanged + template.replace("?", each))) for each in (old, new))
    assert before == after


def test_ops_in_a_syntax_of_their_own_keep_their_wiring_and_get_no_invented_type():
    module = read(
        function(f"""%0 = foo.less %x, %s : {T}  // %x
            %1 = stablehlo.not %0 : tensor<2x2xi1>
            %2 = foo.rank %1, label = "%s" : tensor<2x2xi1>
            %3:2 = foo.split %2,
                %x : (index, {T}) -> (tensor<f32>, tensor<3xf32>)
            check.expect_eq_const %3#1, dense<[1.0,
                2.0, 3.0]> : tensor<3xf32> {{tolerance = 0.1 : f64}}
            "stablehlo.trace"(%s) {{tag = "t"}} : (tensor<f32>) -> ()""")
    )
    assert [(node.op, node.operands, [each.type for each in node.results]) for node in module.main.nodes] == [
        ("foo.less", ("arg0", "arg1"), ["bool[2,2]"]),
        ("stablehlo.not", ("foo.less",), ["bool[2,2]"]),
        ("foo.rank", ("not",), ["?"]),
        ("foo.split", ("foo.rank", "arg0"), ["f32[]", "f32[3]"]),
        ("check.expect_eq_const", ("foo.split#1",), []),
        ("stablehlo.trace", ("arg1",), []),
    ]
    assert "dense<[1.0, 2.0, 3.0]>" in lookup(module.main.nodes[4].attributes, "text")


@pytest.mark.parametrize(
    "op",
    [
        f"foo.repeat %x {{\n %1 = stablehlo.abs %x : {T}\n }}",
        f"foo.print %x : {T} %1 = stablehlo.abs %x : {T}",
        f"%0 = stablehlo.abs %s : {T}\nfoo.print %x",
    ],
    ids=["region", "two on a line", "wrong type"],
)
def test_what_cannot_be_read_whole_is_refused(op):
    with pytest.raises(GraphtoolError, match="dump:2: "):
        parsed(function(op))


def test_parts_of_a_test_file_are_modules():
    text = "\n// -----\n\n".join(function(f"%0 = stablehlo.{op} %x : {T}") for op in ("abs", "negate"))
    assert [node.op for node in nodes(parsed(text, module="#2"))] == ["stablehlo.negate"]


def unknown_op(settings):
    return function(f'"foo.op"() {settings} : () -> ()')


def gathered(groups, size):
    ids = np.arange(128).reshape(groups, size).tolist()
    settings = f"all_gather_dim = 0, replica_groups = dense<{ids}> : tensor<{groups}x{size}xi64>"
    return function(f'%0 = "stablehlo.all_gather"(%x) {{{settings}}} : ({T}) -> tensor<?x2xf32>')


def with_resource(attribute, byte):
    blob = f'{{-# dialect_resources: {{ builtin: {{ "a b": "0x01000000{byte}" }} }} #-}}'
    return unknown_op("{w = " + attribute.replace("?", 'dense_resource<"a b"> : tensor<1xi8>') + "}") + blob


def running(first, second):
    callees = "".join(
        f"func.func private @{name}(%x: {T}) {{ %0 = stablehlo.{op} %x : {T}\n return }}\n"
        for name, op in (("a", first), ("b", second))
    )
    return callees + unknown_op("{programs = [[@a], [@b]]}")


DIFFERENT = {
    "property": (unknown_op("<{k = 1}>"), unknown_op("<{k = 2}>")),
    "integer type": (unknown_op("{k = 1 : i32}"), unknown_op("{k = 1 : i64}")),
    "false": (unknown_op("{k = false}"), unknown_op("")),
    "splat": (unknown_op("{k = dense<1> : tensor<2xi8>}"), unknown_op("{k = dense<1> : tensor<3xi8>}")),
    "many devices": (gathered(8, 16), gathered(16, 8)),
    "resource": (with_resource("?", "01"), with_resource("?", "02")),
    "nested resource": (with_resource("[?]", "01"), with_resource("[?]", "02")),
    "functions in a list": (running("abs", "negate"), running("negate", "abs")),
    "alias": tuple(f"#a = {value} : i32\n" + function("foo.set #a") for value in (1, 2)),
}


@pytest.mark.parametrize("kind", DIFFERENT)
def test_no_difference_is_lost(kind):
    assert not compare(*map(read, DIFFERENT[kind])).same
