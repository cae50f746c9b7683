"""What the branch that is not taken changes never shows: the graph carries the change, or it is refused."""

import itertools
import sys
import warnings

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import graphtool
from graphtool import GraphtoolError
from tests.helpers.flax import nn
from tests.programs.control_flow_programs import module_of

PROGRAM = """\
import argparse, array, collections, contextvars, csv, ctypes, decimal, functools, hashlib, io, itertools, os, pathlib
import queue, re, sqlite3, sys, tempfile, threading, types, weakref, zlib
import jax, numpy as np
import installed
from installed import set_rate

class Box:
    n = 1
class Local(threading.local):
    n = 1
class Stored:
    def __getattr__(self, name): return STORE.get(name, 1)
    def __setattr__(self, name, value): STORE[name] = value
STORE = {{}}
def nested(kind, depth):
    return kind(inner=nested(kind, depth - 1)) if depth else kind(n=1)

def f(x):
    STORE.clear(); {}
    if x > 0:
        {}
    return x * {}

def totals():
    total = 0
    while True:
        total = [total][0] + (yield)
"""
LIBRARY = """\
rate, settings = 1, {"rate": 1}
class Config:
    def __init__(self, **values): vars(self).update(values)
def set_rate(rate): settings["rate"] = rate
_table = __import__("numpy").ones(1)
def table(): return _table
class Tensor:
    __dlpack__ = None
    def __init__(self, elements): self._elements = elements
    def __array__(self, *_, **__): return self._elements
    def fill(self, value): self._elements.fill(value)
"""
DEEP = "s" + ".inner" * 9 + ".n"


@pytest.fixture
def program(tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    monkeypatch.setitem(sys.modules, "installed", module_of(LIBRARY, tmp_path / "site-packages"))
    monkeypatch.setitem(sys.modules, sys.modules["installed"].__name__, sys.modules["installed"])
    monkeypatch.chdir(tmp_path)

    def make(*parts):
        module = module_of(PROGRAM.format(*parts), tmp_path)
        monkeypatch.setitem(sys.modules, module.__name__, module)
        return module.f

    return make


@pytest.mark.parametrize(
    "parts",
    [
        ("s = threading.local(); s.n = 1", "s.n = 2", "s.n"),
        ("s = Local(); s.n = 1", "s.n = 2", "s.n"),
        ("s = Stored(); s.n = 1", "s.n = 2", "s.n"),
        ("s = contextvars.ContextVar('s'); s.set({'n': 1})", "s.get()['n'] = 2", "s.get()['n']"),
        ("b = Box(); b.n = 1; s = weakref.ref(b)", "s().n = 2", "b.n"),
        ("b = Box(); b.n = 1; s = weakref.proxy(b)", "s.n = 2", "b.n"),
        ("b = Box(); b.n = 1; s = {b: 0}", "next(iter(s)).n = 2", "b.n"),
        ("s = functools.cache(lambda: {'n': 1}); s()", "s()['n'] = 2", "s()['n']"),
        ("s = functools.lru_cache(4)(lambda: {'n': 1}); s()", "s()['n'] = 2", "s()['n']"),
        ("s = np.array([{'n': 1}])", "s[0]['n'] = 2", "s[0]['n']"),
        ("s = types.MappingProxyType({'k': [1]})", "s['k'][0] = 2", "s['k'][0]"),
        ("s = {'k': [1]}.values()", "next(iter(s))[0] = 2", "next(iter(s))[0]"),
        ("globals()['N'] = 1", "globals()['N'] = 2", "globals()['N']"),
        # These only read.
        ("s = installed.Tensor(np.ones(()))", "x = x + np.asarray(s)", "1"),
        ("s = totals(); next(s); b = Box()", "x = x + len(b.__class__.__name__) + bool(s)", "1"),
        ("s = functools.cache(lambda: np.ones(()))", "x = x + s()", "1"),
        ("s = re.compile('a'); p = pathlib.Path('a')", "x = x + len(s.findall(str(p / 'a')))", "1"),
        ("s = array.array('i', [2]); lock = threading.Lock()", "with lock: x = x + s[0]", "1"),
        ("s = argparse.Namespace(n=2, z=zlib.compressobj())", "x = x + s.n + len(os.environ.get('NONE', ''))", "1"),
        ("pass", "print('shown', file=sys.stderr); x = x + installed.settings['rate']", "1"),
    ],
    ids=lambda parts: parts[0],
)
def test_converts(program, parts):
    function = program(*parts)
    converted = jax.jit(graphtool.autograph(function))
    assert [converted(x) for x in (-1.0, 1.0)] == [function(x) for x in (-1.0, 1.0)]


@pytest.mark.parametrize(
    "start, change",
    [
        ("s = array.array('i', [1])", "s[0] = 2"),
        ("s = array.array('i')", "s.append(2)"),
        ("s = memoryview(bytearray(1))", "s[0] = 2"),
        ("s = ctypes.c_int(1)", "s.value = 2"),
        ("s = ctypes.pointer(ctypes.c_int(1))", "s[0] = 2"),
        ("s = queue.Queue()", "s.put(2)"),
        ("s = queue.SimpleQueue()", "s.put(2)"),
        ("s = threading.Event()", "s.set()"),
        ("s = threading.Lock()", "s.acquire()"),
        ("s = itertools.cycle([1, 2]); next(s), next(s), next(s)", "next(s)"),
        ("s = enumerate(itertools.product('ab', 'cd'))", "next(s)"),
        ("s = itertools.tee([1, 2])[0].__next__", "s()"),
        ("s = iter(collections.deque([1, 2]))", "next(s)"),
        ("s = csv.reader(['a', 'b'])", "next(s)"),
        ("s = np.nditer(np.ones(2))", "next(s)"),
        ("s = np.random.PCG64(0)", "s.random_raw()"),
        ("s = hashlib.sha256()", "s.update(b'a')"),
        ("s = contextvars.ContextVar('s', default=1)", "s.set(2)"),
        ("pass", "os.environ['LEAK'] = '2'"),
        ("s = sqlite3.connect(':memory:')", "s.execute('create table t(a)')"),
        ("s = totals(); next(s)", "s.send(2)"),
        ("s = installed.Tensor(np.ones(2))", "s.fill(2)"),
        ("s = installed.Config(array=np.ones(1))", "s.array[0] = 2"),
        ("s = np.ones((2, 3))", "s.resize((3, 2))"),
        ("s = ValueError(1)", "s.args = (2,)"),
        ("s = Box()", "s.__class__ = type('Other', (Box,), {})"),
        ("s = lambda n=1: n", "s.__defaults__ = (2,)"),
        ("pass", "threading.current_thread().leak = object()"),
        ("s = 'jax_tracer_error_num_traceback_frames'", "jax.config.update(s, jax.config.values[s] + 1)"),
        ("pass", "os.chdir('..')"),
        ("pass", "sys.argv.append('leak')"),
        ("pass", "np.seterr(all='raise')"),
        ("pass", "decimal.getcontext().prec = 3"),
        ("b = Box(); s = weakref.WeakValueDictionary()", "s['k'] = b"),
        ("b = Box(); s = weakref.WeakKeyDictionary()", "s[b] = 'k'"),
        ("s = collections.UserDict()", "s['k'] = abs"),
        ("s = collections.OrderedDict(a=1, b=2)", "s.move_to_end('a')"),
        ("s = argparse.Namespace(function=abs)", "s.function = round"),
        ("s = argparse.Namespace(array=np.ones(1))", "s.array[0] = 2"),
        ("s = nested(argparse.Namespace, 9)", f"{DEEP} = 2"),
        ("s = nested(installed.Config, 9)", f"{DEEP} = 2"),
        ("s = installed.Config(function=abs)", "s.function = round"),
        ("s = installed.Config(_fields={'k': 'a'})", "vars(s)['_fields']['k'] = 'b'"),
        ("s = functools.cache(lambda: {'n': 1})", "s()['n'] = 2"),
        ("s = functools.cache(lambda: np.ones(1))", "s().fill(2)"),
        ("pass", "installed.table().fill(2)"),
        ("pass", "installed.rate = 2"),
        ("pass", "installed.settings['rate'] = 2"),
        ("pass", "installed.Config.rate = 2"),
        ("pass", "installed.set_rate(2)"),
        ("pass", "set_rate(2)"),
        ("s = tempfile.TemporaryFile()", "s.write(b'a')"),
        ("s = tempfile.NamedTemporaryFile()", "s.write(b'a')"),
        ("s = io.BytesIO(b'a')", "s.write(b'b'); s.seek(0)"),
        ("pass", "sys.modules['installed'].rate = 2"),
        ("import logging; logging.getLogger('leak')", "logging.getLogger('leak').setLevel(5)"),
    ],
)
def test_refuses_with_the_line(program, start, change):
    with pytest.raises(GraphtoolError, match="under a traced condition") as raised:
        jax.eval_shape(graphtool.autograph(program(start, change, 1)), 1.0)
    assert ".py:20" in str(raised.value)
    assert "leak" not in sys.argv


def test_a_loop_over_such_state_is_unrolled():
    def weighted(rows):
        weights, total = itertools.cycle([1, 10]), 0
        for row in rows:
            total += row * next(weights)
        return total

    assert jax.jit(graphtool.autograph(weighted))(jnp.arange(4)) == 42


def assert_one_scan_agrees(function, *arguments):
    with warnings.catch_warnings(action="error", category=UserWarning):
        traced = jax.jit(graphtool.autograph(function)).trace(*arguments)
    assert "scan[" in str(traced.jaxpr) and "cond[" in str(traced.jaxpr)
    got, wanted = traced.lower().compile()(*arguments), function(*arguments)
    jax.tree.map(lambda one, other: np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-6), got, wanted)


ROWS = jnp.linspace(-1, 1, 32).reshape(16, 2)


@pytest.mark.slow
def test_optax_and_equinox_convert():
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(optax.cosine_decay_schedule(0.1, 10)))
    weights, rest = eqx.partition(eqx.nn.MLP(2, 1, 4, 1, key=jax.random.key(0)), eqx.is_array)

    def train(weights, rows):
        state = optimizer.init(weights)
        for row in rows:
            if row[0] > 0.5:
                gradient = eqx.filter_grad(lambda model, row: model(row).sum())(eqx.combine(weights, rest), row)
                updates, state = optimizer.update(gradient, state, weights)
                weights = eqx.apply_updates(weights, updates)
        return weights

    assert_one_scan_agrees(train, weights, ROWS)


def test_nnx_converts():
    # NNX uses private names of JAX, and so can lag behind its newest release.
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

    class Model(nnx.Module):
        def __init__(self, rngs):
            self.layers = nnx.Sequential(nnx.Linear(2, 2, rngs=rngs), nnx.LayerNorm(2, rngs=rngs), nnx.relu)

        def __call__(self, rows):
            total = jnp.zeros(2)
            for row in rows:
                if row[0] > 0:
                    total += self.layers(row) + nnx.gelu(row)
            return total

    model = Model(nnx.Rngs(0))
    assert_one_scan_agrees(lambda rows: model(rows), ROWS)


def test_linen_converts():
    class Model(nn.Module):
        def setup(self):
            self.dense = nn.Dense(2)

        def __call__(self, rows):
            total = self.dense(rows[0])
            for row in rows:
                if row[0] > 0:
                    total += nn.gelu(self.dense(row))
            return total

    model = Model()
    assert_one_scan_agrees(model.apply, model.init(jax.random.key(0), ROWS), ROWS)
