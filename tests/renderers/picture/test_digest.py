"""What the digest of a picture's graph sees, and how it is kept."""

import pytest

from graphtool.ir import WEIGHT, Computation, Frame, Layer, LayerForm, Literal, Module, Node, Origin, Value
from graphtool.renderers.picture.digest import Stamp, graph_digest, stamped, stored_stamp
from graphtool.renderers.picture.style import Style
from graphtool.views.model import ViewOptions

X, Y = Value("x", "f32[4]"), Value("y", "f32[4]")
ORIGIN = Origin(("block",), stack=(Frame("model.py", 3, "predict"),))
NODE = Node("z", "sub", ("x", "y"), (Value("z", "f32[4]"),), origin=ORIGIN)


def digest(node=NODE, parameters=(X, Y), outputs=("z",)):
    main = Computation("main", parameters, (node,), outputs)
    return graph_digest(Module("m", "jaxpr", "main", {"main": main}), ViewOptions(), Style())


@pytest.mark.parametrize(
    "edit",
    [
        {"node": NODE._replace(op="add")},
        {"node": NODE._replace(operands=("y", "x"))},
        {"node": NODE._replace(results=(Value("z", "f16[4]"),))},
        {"node": NODE._replace(attributes=(("accuracy", "high"),))},
        {"node": NODE.with_origin(ORIGIN._replace(scope=("head",)))},
        {"node": NODE.with_origin(ORIGIN._replace(layers=(Layer("mlp", "MLP", LayerForm.MODULE),)))},
        {"parameters": (Y, X)},
        {"parameters": (X, Y._replace(role=WEIGHT))},
        {"parameters": (X, Y._replace(type="f32[1]"))},
        {"outputs": ("x",)},
        {"outputs": (Literal("f32[]", "1"),)},
    ],
)
def test_any_edit_of_the_graph_changes_it(edit):
    assert digest(**edit) != digest()


def test_source_lines_do_not_change_it():
    assert digest(NODE.with_origin(ORIGIN._replace(stack=(Frame("moved.py", 9, "predict"),)))) == digest()


def test_a_pngs_stamp_reads_back_whatever_its_checksum():
    for number in range(50):
        stamp = Stamp(f"{number:016x}", "0" * 16, "1.2.3")
        assert stored_stamp(stamped(bytes(20), "png", stamp)) == stamp
