"""A custom rule is a change exactly when JAX's own derivative changes. No op of the graph shows one."""

import importlib
import itertools
import sys

import jax
import numpy as np
import pytest

import graphtool
from tests.helpers.support import IMPORTS, f32, write

VJP = """
@jax.custom_vjp
def f(x):
    return x * 2
def forward(x):
    return f(x), {saved}
def backward(saved, g):
    return ({rule},)
f.defvjp(forward, backward)
"""
JVP = """
@jax.custom_jvp
def f(x):
    return x * 2
@f.defjvp
def rule(primals, tangents):
    return f(*primals), tangents[0] * {}
"""


def vjp(rule, before="", saved="x"):
    return before + VJP.format(rule=rule, saved=saved)


# In each, EDIT becomes 3 or 4.
PROGRAMS = {
    "backward rule": vjp("g * EDIT"),
    "forward rule": vjp("g * saved", saved="x * EDIT"),
    "jvp": JVP.format("EDIT"),
    "defjvps": "f = jax.custom_jvp(lambda x: x * 2)\nf.defjvps(lambda t, _, x: t * EDIT)",
    "custom_gradient": "@jax.custom_gradient\ndef f(x):\n    return x * 2, lambda g: g * EDIT",
    "global": vjp("g * SCALE", "SCALE = EDIT"),
    "array": vjp("g * SCALE[70]", "SCALE = np.arange(100.0) * EDIT"),
    "helper": vjp("outer(g)", "def inner(g):\n    return g * EDIT\ndef outer(g):\n    return inner(g)"),
    "jitted helper": vjp("helper(g)", "@jax.jit\ndef helper(g):\n    return g * EDIT"),
    "default": vjp("helper(g)", "def helper(g, scale=EDIT):\n    return g * scale"),
    "partial": vjp("helper(g)", "import functools\nhelper = functools.partial(jnp.multiply, EDIT)"),
    "library function": vjp("act(g)", "act = {3: jnp.sin, 4: jnp.cos}[EDIT]"),
    "other module": vjp("other.helper(g)", "import OTHER as other"),
    "method": vjp("tool.apply(g)", "class Tool:\n    def apply(self, g):\n        return g * EDIT\ntool = Tool()"),
    "property": vjp("g * c.k", "class C:\n    @property\n    def k(self):\n        return EDIT\nc = C()"),
    "field read by a helper": vjp(
        "helper(flags, g)",
        "import argparse\nflags = argparse.Namespace(k=EDIT)\ndef helper(flags, g):\n    return g * flags.k",
    ),
    "nondiff argument": """
g = jax.custom_vjp(lambda k, x: x * 2, nondiff_argnums=(0,))
g.defvjp(lambda k, x: (x * 2, None), lambda k, _, t: (t * k,))
f = lambda x: g(EDIT, x)""",
    "under vmap and jit": vjp("g * EDIT").replace("return f(x)", "return x * 2")
    + "inner = f\nf = jax.jit(jax.vmap(inner))",
    "custom_root": """
def f(x):
    return jax.lax.custom_root(lambda y: y - x, x, lambda _, y: y, lambda _, y: y * EDIT)""",
    "equinox": """
import equinox as eqx
@eqx.filter_custom_vjp
def f(x):
    return x * 2
f.def_fwd(lambda _, x: (x * 2, None))
f.def_bwd(lambda saved, g, _, x: g * EDIT)""",
}
_numbers = itertools.count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(source, edit=3):
        name = f"rules_{next(_numbers)}"
        write(tmp_path / f"{name}_other.py", f"def helper(g):\n    return g * {edit}\n")
        (tmp_path / f"{name}.py").write_text(
            IMPORTS + source.replace("EDIT", str(edit)).replace("OTHER", f"{name}_other")
        )
        importlib.invalidate_caches()
        module = importlib.import_module(name)
        monkeypatch.setitem(sys.modules, name, module)
        return lambda x: module.f(x)

    return load


def report(old, new):
    return graphtool.diff(*(graphtool.trace(each, f32(2)) for each in (old, new)))


def gradient(function):
    return jax.grad(lambda x: function(x).sum())(np.ones(2, "float32"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_edit_that_changes_the_gradient_is_a_change(load, name):
    old, same, new = (load(PROGRAMS[name], edit) for edit in (3, 3, 4))
    assert not np.allclose(gradient(old), gradient(new))
    assert report(old, same).same
    assert not report(old, new).same


def test_a_rule_for_vmap_counts_too(load):
    source = "f = jax.custom_batching.custom_vmap(lambda x: x)\nf.def_vmap(lambda _, b, x: (x * EDIT, b[0]))"
    assert "custom rule changed" in report(load(source, 3), load(source, 4)).render()


@pytest.mark.skipif(jax.__version_info__ < (0, 12, 2), reason="hijax had other names")
def test_a_hijax_primitives_methods_are_its_rules(load):
    source = """
from jax.experimental import hijax
class Double(hijax.HiPrim):
    def __init__(self, aval):
        self.in_avals, self.out_aval, self.params = (aval,), aval, {}
        super().__init__()
    def expand(self, x):
        return x * EDIT
f = lambda x: Double(jax.typeof(x))(x)"""
    assert report(load(source, 3), load(source, 3)).same
    assert not report(load(source, 3), load(source, 4)).same


def test_a_callback_is_followed_into_another_module(load):
    source = "import OTHER as other\ndef f(x):\n    return jax.pure_callback(lambda v: other.helper(v), x, x)"
    source = source.replace(
        "import OTHER as other", "import types, OTHER\nother = types.SimpleNamespace(helper=OTHER.helper)"
    )
    assert report(load(source, 3), load(source, 3)).same
    assert "callback changed" in report(load(source, 3), load(source, 4)).render()


@pytest.mark.parametrize(
    "old, new",
    [
        (vjp("g * 3"), vjp("g  *  3  # a comment\n").replace("backward", "pullback").replace("saved", "kept")),
        (vjp("g * 3"), vjp("g * 3").replace("return x * 2", "doubled = x * 2\n    return doubled")),
        (JVP.format(3), JVP.format(3).replace("return x * 2", "doubled = x * 2\n    return doubled")),
        (
            vjp("g * c.k", "class C:\n    k, run = 3, 'monday'\nc = C()"),
            vjp("g * c.k", "class C:\n    k, run = 3, 'tuesday'\nc = C()"),
        ),
    ],
    ids=["names and comments", "the function of a vjp", "the function of a jvp", "a field that is not read"],
)
def test_what_leaves_the_rule_as_it_was_is_no_change(load, old, new):
    assert report(load(old), load(new)).same


def test_a_rule_is_never_run_and_a_librarys_has_no_digest(load):
    assert "custom_rule" in str(graphtool.trace(load(vjp("1 // 0")), f32(2)))
    assert "custom_rule" not in str(graphtool.trace(jax.nn.relu, f32(2)))
