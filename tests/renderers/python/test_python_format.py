"""A written module is held against the function that it came from: its values, its types and its gradients."""

import ast
import collections
import dataclasses
import runpy
import sys
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir

import graphtool
from graphtool.errors import GraphtoolError
from sample_programs import transformer
from tests.helpers.commands import refused, run
from tests.helpers.flax import nn, nnx
from tests.helpers.support import f32, i32, write
from tests.programs import zoo
from tests.programs.generated import compiled, sources


@pytest.fixture(autouse=True, scope="module")
def quick_compiling():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def source_of(function, *arguments, **options):
    return graphtool.trace(function, *arguments, **options).render("python")


def loaded(source):
    namespace = {}
    exec(compile(source, "written.py", "exec"), namespace)
    return namespace[next(node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))]


def rewritten(function, *arguments, **options):
    return loaded(source_of(function, *arguments, **options))


def examples(types):
    random = np.random.default_rng(0)

    def example(leaf):
        if not isinstance(leaf, jax.ShapeDtypeStruct):
            return leaf
        if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return jax.random.key(1)
        is_float = jnp.issubdtype(leaf.dtype, jnp.inexact)
        return jnp.asarray(
            random.normal(size=leaf.shape) if is_float else random.integers(1, 3, leaf.shape), leaf.dtype
        )

    return jax.tree.map(example, types)


def assert_same(got, wanted):
    for left, right in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert jnp.result_type(left) == jnp.result_type(right)
        if jnp.issubdtype(jnp.result_type(left), jax.dtypes.prng_key):
            left, right = jax.random.key_data(left), jax.random.key_data(right)
        np.testing.assert_allclose(np.asarray(left, complex), np.asarray(right, complex), 1e-4, 1e-5, strict=True)


def with_gradient(function):
    def total(*arguments):
        results = function(*arguments)
        floats = [each for each in jax.tree.leaves(results) if jnp.issubdtype(jnp.result_type(each), jnp.floating)]
        return sum((jnp.sum(jnp.sin(each)) for each in floats), 0.0), results

    return jax.jit(jax.grad(total, has_aux=True))


def assert_agrees(function, *types, differentiate=True):
    source, arguments = source_of(function, *types), examples(types)
    transform = with_gradient if differentiate else jax.jit
    assert_same(transform(loaded(source))(*arguments), transform(function)(*arguments))
    return source


@pytest.mark.parametrize("name", [name for name in zoo.PROGRAMS if name not in ("callbacks", "refs")])
def test_the_zoo(name):
    function, types = zoo.PROGRAMS[name]
    source = assert_agrees(
        function, *types, differentiate=name not in ("collatz", "dropout", "pallas", "composite", "indexing")
    )
    assert ("jax.export" in source) == (name == "pallas")
    imports = [node for node in ast.parse(source).body if isinstance(node, (ast.Import, ast.ImportFrom))]
    packages = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
    assert packages <= {"jax", "numpy", *sys.stdlib_module_names}


@settings(max_examples=settings().max_examples // 6)
@given(sources())
def test_generated_programs(source):
    assert_agrees(compiled(source), f32(3), f32(3))


def common_ops(x, i, key):
    square, keys = x[:, :3] @ x[:, :3].T + 3 * jnp.eye(3), jax.random.split(key, 3)
    return {
        "integers": [i // -2, i % -2, -i >> 1, lax.div(-i, 2), lax.shift_right_logical(-i, 1), i.sum(), i < 2, i**2],
        "indexing": [x[i], x[i[0]], x.at[i].max(0.0), x.at[0, 1:].set(2.0), jnp.take_along_axis(x, x.argsort(), 1)],
        "shapes": [
            jnp.pad(x, 1),
            jnp.split(x, 2, 1),
            jnp.tile(x, 2),
            x[::-1, ::2],
            jnp.diag(square),
            jnp.empty(2).size,
        ],
        "reductions": [x.prod(0), x.std(), x.argmin(1), (x > 0).all(0), lax.cummax(x, 1), jnp.searchsorted(x[0], 0.0)],
        "linalg": [jnp.linalg.cholesky(square), jnp.linalg.qr(square), jnp.linalg.svd(x, compute_uv=False)],
        "products": [jnp.einsum("ab,cb->ca", x, x), jnp.matmul(x, x.T, precision="highest"), jnp.convolve(x[0], x[1])],
        "whole": [jnp.ldexp(x, i[0]), jnp.frexp(x), jnp.nonzero(x > 0, size=2)],
        "nn": [jax.nn.softmax(x), jax.nn.gelu(x), jax.nn.softplus(x), jnp.round(x), x.astype(jnp.bfloat16) * 0.1],
        "random": [jax.vmap(jax.random.normal)(keys), jax.random.fold_in(key, 3), jax.random.PRNGKey(i[0])],
    }


@pytest.mark.slow
def test_common_ops_have_source_forms():
    assert "jax.export" not in assert_agrees(common_ops, f32(3, 4), i32(2), jax.random.key(0))


def test_it_reads_as_the_user_wrote_it():
    def layer(params, x):
        with jax.named_scope("dense"):
            hidden = x @ params["w"] + 0.1
        jnp.cosh(x)
        return lax.cond(hidden.sum() > 0, lambda: jax.nn.relu(hidden), lambda: -hidden)

    source = assert_agrees(layer, {"w": f32(3, 3)}, f32(3))
    for line in ["def layer(params, x):", "# dense", "hidden = x @ params['w'] + 0.1", "return jax.nn.relu(hidden)"]:
        assert line in map(str.strip, source.splitlines())
    assert "lax.cond(" in source
    assert "cosh" not in source


def test_a_number_that_a_loop_closes_over_keeps_its_type():
    def scaled(x):
        return jax.jit(lambda k: lax.scan(lambda c, _: (c + (k * 100 > 0), None), x, length=2)[0])(np.int8(2))

    assert_agrees(scaled, f32())


def test_an_ops_several_results_come_back_in_the_originals_container():
    assert type(rewritten(lambda x: tuple(jnp.split(x, 2)), f32(4))(jnp.ones(4))) is tuple


def test_a_mapped_while_loop_stops_each_row_at_its_own_time():
    halved = jax.vmap(lambda row: lax.while_loop(lambda v: v.sum() > 1, lambda v: v / 2, row))
    rows = jnp.array([[0.1, 0.2, 0.3], [40.0, 2.0, 1.0]])
    assert_same(rewritten(halved, rows)(rows), halved(rows))


# Derivatives


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def relu(slope, x, count):
    return jnp.maximum(x, 0), count + 1


relu.defjvp(lambda slope, p, t: (relu(slope, *p), (slope * t[0] * p[0], np.zeros((), jax.dtypes.float0))))


@jax.custom_vjp
def swapped(x, y, count):
    return x * y, count


swapped.defvjp(lambda x, y, count: ((x * y, count), (x, y)), lambda kept, g: (g[0] * kept[0], g[0] * kept[1], None))


def test_custom_rules_are_kept_and_told_apart():
    def f(x):
        return jax.nn.relu(x) + relu(2.0, x, 1)[0] + relu(5.0, x, 1)[0] + swapped(x, x + 3, 1)[0] + zoo.clipped(x) * 9

    written = rewritten(f, f32())
    for x in (0.0, 1.5):
        assert_same(jax.grad(written)(x), jax.grad(f)(x))
    assert_same(jax.grad(jax.grad(written))(1.5), jax.grad(jax.grad(f))(1.5))


def test_a_rule_that_cannot_be_written_raises_when_it_is_used():
    doubled = jax.custom_jvp(lambda x: 2 * x)
    doubled.defjvp(lambda p, t: (2 * p[0], t[0] * jax.pure_callback(np.cos, f32(), p[0])))
    written = rewritten(lambda x: doubled(x), f32())
    assert written(2.0) == 4.0
    with pytest.raises(NotImplementedError, match="derivative rule"):
        jax.grad(written)(2.0)


def test_an_embedded_op_is_differentiable():
    cube = Primitive("cube")
    cube.def_abstract_eval(lambda x: x)
    mlir.register_lowering(cube, mlir.lower_fun(lambda x: x**3, multiple_results=False))
    ad.defjvp(cube, lambda tangent, x: 3 * x**2 * tangent)
    assert "jax.export" in assert_agrees(lambda x: cube.bind(x) + 1, f32(4))


@pytest.mark.parametrize("transform", ["grad", "value_and_grad", "jacfwd"])
def test_a_derivative_has_the_tree_of_the_first_argument(transform):
    def loss(params, x):
        return (jnp.tanh(x @ params["w"]) * params["b"][0]).sum()

    arguments = examples([{"w": f32(2, 2), "b": [f32()]}, f32(2)])
    got = rewritten(loss, *arguments, transform=transform)(*arguments)
    wanted = getattr(jax, transform)(loss)(*arguments)
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    assert_same(got, wanted)


# Arguments and results


def test_it_is_called_like_the_original():
    def f(x, /, rows, *rest, scale=2.0, mode="sum", lax=None, **extra):
        return {
            "out": [x.reshape(rows, -1) * scale - rest[1] * extra["z"] + extra["a"] * lax, None],
            "rest": (mode, 1.0),
        }

    x, y = jnp.arange(4.0), jnp.float32(3)
    written = rewritten(f, x, 2, y, y, static={"z": y, "a": y, "lax": y})
    got, wanted = (each(x, 2, 1.0, 5.0, a=7.0, lax=3.0, z=2.0) for each in (written, f))
    assert got["rest"] == wanted["rest"]
    assert_same(got["out"], wanted["out"])
    for change in [{"scale": 3.0}, {"mode": "max"}, {"b": 1.0}]:
        with pytest.raises(ValueError, match=next(iter(change))):
            written(x, 2, y, y, a=y, lax=y, z=y, **change)


@dataclasses.dataclass
class Settings:
    rate: float


@pytest.mark.parametrize(
    ("traced", "other"),
    [
        (2, 4),
        ((1, 2), (1, 3)),
        (None, 0),
        (Settings(0.1), Settings(0.2)),
        (jnp.sin, jnp.cos),
        (lambda v: v, lambda v: -v),
    ],
)
def test_another_static_value_is_refused(traced, other):
    written = rewritten(lambda x, setting: x + 1, f32(), traced)
    assert written(1.0) == written(1.0, setting=traced) == 2.0
    with pytest.raises(ValueError, match="setting was traced as"):
        written(1.0, other)


def test_another_shape_or_type_is_refused():
    written = rewritten(lambda xs: xs[0].mean(), [f32(4)])
    assert written([np.ones(4)]) == 1.0
    for wrong in [jnp.ones(5), jnp.ones(4, int)]:
        with pytest.raises(ValueError, match=r"xs\[0\] was traced as float32\[4\]"):
            written([wrong])


Point = collections.namedtuple("Point", "y x")
Summary = collections.namedtuple("Summary", "total")


def test_named_tuples():
    point = Point(jnp.float32(1), jnp.float32(5))
    moved, summary = rewritten(lambda p: (Point(p.y + 1, p.x), Summary(p.x - p.y)), point)(point)
    assert (type(moved), moved, summary.total) == (Point, (2, 5), 4)


def test_equinox():
    model, x = eqx.nn.MLP(3, 2, 4, 2, key=jax.random.key(0)), jnp.ones(3)
    step = eqx.filter_value_and_grad(lambda model, x: model(x).sum())
    written = rewritten(lambda model, x: (step(model, x), model), model, x)
    got, same = written(model, x)
    assert_same(got, step(model, x))
    assert eqx.tree_equal(same, model)
    assert_same(written(jax.tree.leaves(model), x)[0], got)
    with pytest.raises(ValueError, match="activation"):
        written(eqx.nn.MLP(3, 2, 4, 2, jnp.tanh, key=jax.random.key(0)), x)


def test_flax_linen():
    model = nn.Sequential([nn.Conv(2, (3,)), nn.LayerNorm(), nn.MultiHeadAttention(1), nn.gelu, nn.Dense(2)])
    weights = jax.eval_shape(model.init, jax.random.key(0), f32(1, 4, 2))
    assert "jax.export" not in assert_agrees(lambda weights, x: model.apply(weights, x), weights, f32(1, 4, 2))


def test_nnx_state_is_updated_in_place():
    original, copy = (nnx.BatchNorm(2, rngs=nnx.Rngs(0)) for _ in range(2))
    (x,) = examples([f32(3, 2)])
    written = rewritten(lambda model, x: model(x), copy, x)
    assert_same([written(copy, x), copy], [original(x), original])
    copy.eval()
    with pytest.raises(ValueError, match="static fields"):
        written(copy, x)


@pytest.mark.slow
def test_the_transformers_training_step():
    types = jax.eval_shape(transformer.train_inputs)
    written = rewritten(transformer.train, *types)
    assert jax.eval_shape(written, *types) == jax.eval_shape(transformer.train, *types)


def test_branches_that_return_strings():
    def sign(x):
        if x > 0:
            return "above zero"
        return 'not "above"'

    written = rewritten(sign, f32(), autograph=True)
    assert [written(1.0), written(-1.0)] == ["above zero", 'not "above"']


# Constants, state and text


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn", "complex64", "int8", "uint32"])
def test_constants_keep_every_bit(dtype):
    size = jnp.dtype(dtype).itemsize
    noise = np.frombuffer(np.random.default_rng(0).bytes(500 * size), jnp.dtype(dtype))
    constants = [
        noise,
        noise[:8].reshape(2, 4),
        noise[9],
        np.frombuffer(b"\xff" * size * 2, jnp.dtype(dtype)),
        -noise[:0],
    ]
    got = rewritten(lambda: [jnp.asarray(each) for each in constants])()
    assert [np.asarray(each).tobytes() for each in got] == [each.tobytes() for each in constants]


def test_a_large_constant_is_compact():
    table = np.tile(np.arange(100, dtype=np.float32), (1000, 1))
    assert len(assert_agrees(lambda x: table @ x, f32(100))) < 10_000


def test_x64_is_kept_and_does_not_leak():
    written = rewritten(lambda x: x + np.array([1e-12, 0.1]), shape="f64[2]")
    assert np.asarray(written(np.ones(2))).tolist() == [1 + 1e-12, 1.1]
    assert jnp.ones(1).dtype == jnp.float32


def test_refs():
    a, b = jax.new_ref(jnp.float32(1)), jax.new_ref(jnp.arange(4.0))

    def stateful(x, i, given):
        a[...] = x * b[2]
        jax.ref.addupdate(b, jax.ds(i, 2), jnp.ones(2) * a[...])
        given[1:] = jax.ref.swap(b, np.s_[2:], given.at[1:][:2] + b[::2])
        return lax.fori_loop(0, 2, lambda k, total: total + b[k], a[...])

    mine, theirs = jax.new_ref(jnp.zeros(3)), jax.new_ref(jnp.zeros(3))
    written = rewritten(stateful, f32(), i32(), mine)
    for _ in range(2):
        assert_same([jax.jit(written)(2.0, 1, mine), mine[...]], [jax.jit(stateful)(2.0, 1, theirs), theirs[...]])


def test_a_users_text_stays_text(capsys):
    text = '"""\'\\\nraise SystemExit # é'

    def f(tree):
        with jax.named_scope(text):
            jax.debug.print(text + " {} {word} {x}", [tree[text], "two"], word=text, x=tree[text] + 1, ordered=True)
        return {text: text}

    printed = []
    for each in (rewritten(f, {text: f32()}), f):
        assert each({text: jnp.float32(1)}) == {text: text}
        jax.effects_barrier()
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


def test_refusals():
    def calls_back(x):
        return lax.cond(x > 0, lambda: jax.pure_callback(np.sin, f32(), x), lambda: x)

    with pytest.raises(GraphtoolError, match=r"(?s)jax.pure_callback calls sin.*test_python_format.py:\d+"):
        source_of(calls_back, f32())
    with pytest.raises(GraphtoolError, match="symbolic size b"):
        source_of(jnp.sin, shape="f32[b]")
    with pytest.raises(GraphtoolError, match=r"mystery.*has no Python form"):
        source_of(lambda x: zoo.mystery(x), f32())


# The command

MODEL = """
    def f(x):
        return x.at[1].apply(jnp.sin) * 2
"""
CONFIG = '[targets.f]\ntarget = "model:f"\nshape = ["f32[3]"]\noutputs = ["out.py"]\n'


@pytest.mark.slow
def test_export_and_check_give_the_same_bytes_in_any_folder(folder):
    write("model.py", MODEL)
    run("export", "model:f", "-s", "f32[3]", "-o", "elsewhere/out.py", "-o", "f.mlir", PYTHONHASHSEED="1")
    assert "jax.export" in (folder / "elsewhere/out.py").read_text()
    assert_same(runpy.run_path("elsewhere/out.py")["f"](jnp.ones(3)), jnp.array([2, 2 * np.sin(1), 2]))
    write("elsewhere/model.py", MODEL)
    write("elsewhere/graphtool.toml", CONFIG, header="")
    run("check", cwd="elsewhere", PYTHONHASHSEED="2")
    write("elsewhere/model.py", MODEL.replace("2", "3"))
    assert "stale" in run("check", cwd="elsewhere", status=1).stdout


def test_a_file_has_no_python_form_and_the_source_is_never_overwritten(folder):
    graphtool.trace(jnp.sin, f32()).save("saved.graph")
    assert "no Python form" in refused("export", "saved.graph", "-f", "python")
    with pytest.raises(GraphtoolError, match="no Python form"):
        graphtool.load("saved.graph").save("out.py")
    write("model.py", MODEL)
    assert "will not write over model.py" in refused("export", "model:f", "-s", "f32[3]", "-o", "model.py")


def test_a_vmap_rule_is_refused_and_not_replaced_by_another():
    doubled = jax.custom_batching.custom_vmap(lambda x: x * 2)
    doubled.def_vmap(lambda _, is_batched, x: (x * 3, is_batched[0]))
    written = rewritten(lambda x: doubled(x), f32(2))
    np.testing.assert_array_equal(written(jnp.ones(2)), [2, 2])
    with pytest.raises(NotImplementedError, match="vmap rule"):
        jax.vmap(written)(jnp.ones((3, 2)))
