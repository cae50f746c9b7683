"""Item assignment gives what plain Python gives with NumPy arrays, or is refused with the line."""

import os
import random
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import graphtool
from graphtool import GraphtoolError
from tests.helpers.flax import nnx
from tests.helpers.support import f32, i32, nodes, op_counts, traced
from tests.programs.control_flow_programs import module_of

PROGRAM = """import types
import jax
import jax.numpy as xp
import numpy as np
TABLE = np.zeros(4, np.int32)
jit = jax.jit
def bump(array, i):
    array[i] += 1
    return array
def f(a, k):
    x = a * 2
    m = xp.arange(12, dtype="int32").reshape(3, 4) + a
{}
"""
INPUTS = [([3, 1, 1, -2], 1), ([0, 2, -1, 2], -2), ([1, 0, 3, 3], 2)]


def outcome(body, folder):
    """The refusal, or None where it agrees with NumPy."""
    module = module_of(PROGRAM.format(textwrap.indent(body.replace("; ", "\n"), "    ")), folder)
    calls = [(np.array(a, np.int32), np.int32(k)) for a, k in INPUTS]
    try:
        converted = jax.jit(graphtool.autograph(module.f)).lower(*calls[0])
    except GraphtoolError as error:
        assert f"{os.path.basename(module.__file__)}:" in str(error), body
        return error
    run = converted.compile({"xla_backend_optimization_level": 0})
    module.xp, module.jit = np, lambda function: function
    for a, k in calls:
        got, given = jax.tree.leaves(run(a, k)), a.copy()
        for one, other in zip(got, jax.tree.leaves(module.f(given, k)), strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-6, err_msg=body)
        assert (given == a).all() and not module.TABLE.any(), body
    return None


AGREES = [
    "x[k] = 7; x[-1] -= k; x[1:3] *= 2; x[::2] = a[:2]; return x",
    "m[k, 1:] += 1; m[..., k] = 0; m[None, 0] = [k, 1, 2, 3]; return x, m",
    "x[k] //= 2; x[0] %= 3; x[1] **= 2; x[2] <<= 1; x[3] >>= 1; x[k] &= 6; x[0] |= 1; x[1] ^= k; return x",
    "m[:, :3] @= m[:, 1:]; return m",
    "x[a] += 1; m[0, a] = a + xp.arange(4); m[1, a] += xp.arange(4); m[[2, 2], [0, 0]] = [5, 6]; return x, m",
    "x[k] = 2.7; x[0] += -0.5; x[1] /= 4; x[2] = a[0] / 2; b = a > 0; b[k] += True; b[0] = 5; return x, b",
    "x[a > 0] += k; m[:, a > 1] = 0; m[m[:, 0] > 4] = a; m[1, a < 1] -= 1; x[np.arange(4) > 1] = a[:2]; return x, m",
    "x[k:] = 0; m[1, :k] += 1; m[::k, k::-1] *= 3; return x, m",
    "m[k][1] = 9; m[1:][0][k] += 2; m[:, 1][k] = 0; m[0][a] += 1; return m",
    "s = types.SimpleNamespace(c=x); d = {'k': [m]}; t = s; s.c[k] += 1; d['k'][0][k, 0] = 5; return t.c, d",
    "x[0], x[k] = x[k], x[0]; return x",
    "first, old = x[0], x[a]; y = x.copy(); z = m.flatten(); x[:] = 1; m[0] = 1; return first, old, y, z",
    "x[1:] = x[:-1]; y = x; total = xp.sum(y); x[0] = total; x += 1; x[1] = 0; return bump(x, k)",
    "def add(i):;     x[i] += 1; add(k); add(0); return x",
    "h = np.zeros(4); for v in a:;     h[v] = h[v] + 1; return h",
    "h = np.zeros((2, 2)); h[0, 0] = 1; if k > 0:;     h[1][1] += 2; h[0, 1] = a[0]; return h",
    "t = xp.array(TABLE); t[k] = 1; u = TABLE.copy(); u[k] = 2; return t, u",
    "i = 0; while i < k:;     if x[i] > 2:;         x[i] = 0;     else:;         m[i] += x;     i += 1; return x, m",
    "old = x; for v in a:;     new = xp.zeros(4, 'int32');     new[v] = old[v] + 1;     old = new; return old",
    "one, other = x, a + 1; for v in a:;     one[v] += other[0];     one, other = other, one; return one, other",
    "y = x; if k > 0:;     x[0] = 1;     total = x.sum(); else:;     total = y.sum(); return x, total",
    "t = np.zeros(5); for i in range(4):;     t[i + 1] = max(t[i], min(a[i], 2, k + 1)); return t",
    "y, z, w = a.astype('int32'), a.flatten(), xp.tile(a, 2); y[k] = z[k] = w[k] = 9; return a, y, z, w",
    "i = 0; while i < k:;     if x[i] > 2:;         return x.copy();     x[i] += 1;     i += 1; return x",
    "items = [0, 0]; same = items; items[0] += k; t = np.zeros(2); view = t[1:]; t[1] += 4; return same, view",
]
REFUSED = [
    *(
        f"y = {view}; m[k, 1] += 1; return y + 0"
        for view in (
            *("m", "m[1:]", "m[k]", "m.T", "m.reshape(-1)", "xp.asarray(m)", "xp.swapaxes(m, 0, 1)", "xp.diagonal(m)"),
            *(
                "m.ravel()",
                "xp.einsum('ij->ji', m)",
                "xp.diag(m)",
                "m.astype(m.dtype, copy=False)",
                "xp.split(m, 3)[1]",
                "list(m)[1]",
                "jit(lambda t: t.T)(m)",
                "m if k > 0 else m + 1",
                "m[1, 1, ...]",
            ),
        )
    ),
    "row = m[0]; row[k] = 1; return m",
    "box = [x]; x[k] = 1; return box",
    "get = lambda y=x: y; x[k] = 1; return get()",
    "bump(x, k); return x",
    "def inner(v):;     y = v + 1;     bump(y, 0);     return y; return jit(inner)(x)",
    "jit(bump)(x, k); return x",
    "a[k] = 1; return a",
    "y = jax.lax.cond(k > 0, lambda: x[1:], lambda: x[:3]); x[1] = 0; return y",
    "def body(i, c):;     x[0] += 1;     return c + x[0]; return jax.lax.fori_loop(0, 3, body, 0)",
    "t = np.zeros(2); def body(i, c):;     t[0] += i;     return c + t[0]; return jax.lax.fori_loop(0, 3, body, 0.0)",
    "def take(t):;     return t[1:]; y = jit(take)(x); x[1] = 0; return y",
    "a.reshape(2, 2)[k] = 1; return a",
    "TABLE[k] = 1; return k",
    "t = xp.asarray(TABLE); t[k] = 1; return t",
    "t = np.zeros(4); u = t[1:]; t[k] = 1; return u",
    "t = np.zeros(4); u = t if k > 0 else t + 1; u[0] = 1; return t",
    "t = np.zeros(4); u = t if k > 0 else t + 1; t[0] = 1; return u",
    "y = x; x += 1; z = y * 2; x[0] = 1; return z",
    "y, total, i = x, 0, 0; while i < k:;     total += y[0];     x[0] += 1;     i += 1; return total",
    "total = 0; for v in x:;     x[3] += 1;     total += v; return total",
    "for row in m:;     last = row; m[2, 0] = 0; return last",
    "m[0], m[1] = m[1], m[0]; return m",
    "pair = (x, m); pair[0][k] = 1; return pair",
    "m[a][0] = 1; return m",
    "x[1:] += 0.5; return x",
    "x[k:] = a; return x",
]


@pytest.mark.parametrize("body", AGREES)
def test_agrees_with_numpy(body, tmp_path):
    assert outcome(body, tmp_path) is None


@pytest.mark.parametrize("body", REFUSED)
def test_refuses_with_the_line(body, tmp_path):
    assert outcome(body, tmp_path)


def histogram(values):
    counts = jnp.zeros(8, int)
    for value in values:
        counts[value] += 1
    return counts


def test_a_histogram_is_a_scatter_in_a_scan_on_the_users_line():
    module = traced(histogram, i32(100), autograph=True)
    assert (op_counts(module)["scan"], op_counts(module)["scatter-add"]) == (1, 1)
    assert nodes(module, "scatter-add")[0].origin.source[0].line == histogram.__code__.co_firstlineno + 3
    assert "ag.place(lambda: counts)[value] += 1" in graphtool.to_code(histogram)


def test_an_argument_may_change_only_where_there_is_no_caller():
    def clear(x):
        x[0] = 0
        return x

    assert op_counts(traced(clear, f32(3), autograph=True))["scatter"] == 1
    with pytest.raises(GraphtoolError, match="an argument") as raised:
        jax.eval_shape(graphtool.autograph(clear), f32(3))
    assert "x = x.at[i].add(v)" in raised.value.hint


def test_a_python_index_out_of_range_raises(tmp_path):
    with pytest.raises(IndexError):
        outcome("x[4] = 1; return x", tmp_path)


def test_a_gradient_reads_the_array_as_it_was():
    def loss(w):
        scale = jnp.ones(2)
        first = w * scale
        scale[0] = 5
        first[1] *= w[0]
        return (first + w * scale).sum()

    assert jax.jit(graphtool.autograph(jax.grad(loss)))(jnp.array([2.0, 3.0])).tolist() == [9, 3]


def test_refs_and_variables_keep_their_own_assignment():
    def count(i):
        ref, variable = jax.new_ref(jnp.zeros(2)), nnx.Variable(jnp.zeros(2))
        aliases = ref, variable
        ref[i] += 1
        variable[i] += 2
        return aliases[0][...] + aliases[1][...]

    assert jax.jit(graphtool.autograph(count))(1).tolist() == [0, 3]


def statements(choose, depth, indent=""):
    for _ in range(choose([2, 3, 4] if indent == "" else [1, 2])):
        one, other, index = choose("xyz"), choose("xyz"), choose(["k", "0", "-1", "1:3", "a", "a > 1", "k:"])
        view = choose(["{}", "{}[::-1]", "{}.T", "xp.asarray({})", "{}.reshape(2, 2).ravel()", "xp.flip({})", "box[0]"])
        copy = choose(
            ["{}.copy()", "{} + 1", "xp.asarray({})[a]", "xp.cumsum({}, dtype='int32')", "np.ones(4, 'int32')"]
        )
        writes = [f"{one}[{index}] {choose(['=', '+=', '-=', '*='])} {choose(['3', 'k', f'{other}[1]'])}"] * 5
        blocks = ["if k > 0:", f"if {one}[0] > 2:", "for v in a:", "for _ in range(k):", f"for v in {one}:"] * depth
        line = choose(
            [
                *writes,
                *blocks[:5],
                *(f"{one} = {each.format(other)}" for each in (view, copy)),
                *(
                    f"box[0] = {other}",
                    "box[0][k] += 1",
                    f"{one} = bump({other}, k)",
                    f"{one}, {other} = {other}, {one}",
                ),
                *[f"total = total + {one}.sum(dtype='int32')"] * 2,
            ]
        )
        yield indent + line
        if line.endswith(":"):
            yield from statements(choose, depth - 1, indent + "    ")
        if line.startswith("if") and choose([True, False]):
            yield indent + "else:"
            yield from statements(choose, depth - 1, indent + "    ")


@pytest.mark.slow
def test_generated_programs_agree_or_are_refused(tmp_path):
    """At least half must convert."""
    choose, count = random.Random(int(os.environ.get("SEED", "0"))).choice, int(os.environ.get("EXAMPLES", "20"))
    refusals = []
    for _ in range(count):
        start = (
            f"y, z, box, total = {choose(['x', 'x[::-1]', *['a + 1'] * 6])}, np.arange(4, dtype='int32'), [a - 1], 0"
        )
        body = [start, *statements(choose, 2), f"return total, x, {choose(['y', 'z', 'box'])}"]
        refusals.append(outcome("\n".join(body), tmp_path))
    print(f"{refusals.count(None)} of {count} convert")
    assert count / 2 <= refusals.count(None) < count
