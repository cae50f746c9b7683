import jax.numpy as jnp
import pytest
from jax import lax

from graphtool.cli.explorer.commands import Session
from graphtool.errors import GraphtoolError
from tests.helpers.support import exported, f32, text_of, viewed


def twice(x):
    return jnp.sin(lax.scan(lambda c, row: (c + jnp.sin(row), None), 0.0, x)[0] * x)


@pytest.mark.parametrize(
    ("name", "type_"),
    [("sin", "f32[3]"), ("%SIN", "f32[3]"), ("main/sin", "f32[3]"), ("scan/sin", "f32[]"), ("scan:sin", "f32[]")],
)
def test_a_picture_and_the_explorer_take_the_same_names(name, type_):
    export = exported(twice, f32(3))
    (focused,) = [box for box in viewed(export.module, focus=name).boxes() if box.mark]
    assert text_of(focused).split() == ["sin", type_]
    assert Session(export).run(f"{name} 0").text.endswith(f"-> {type_}\n")


def test_a_name_that_is_not_there():
    export = exported(twice, f32(3))
    for ask in (lambda: viewed(export.module, focus="scan:mul"), lambda: Session(export).run("scan/mul")):
        with pytest.raises(GraphtoolError, match=r"is named scan.mul"):
            ask()
