"""TensorFlow targets, held against TensorFlow's own GraphDef and against what running them does."""

import collections
import itertools
import json
import runpy
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import graphtool
from graphtool.analyses.stats import Stats
from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError
from graphtool.exporters.python import frameworks
from graphtool.ir import lookup
from graphtool.ir.dialects import tensorflow as dialect
from graphtool.renderers.json import render_json
from graphtool.renderers.text import render_text
from graphtool.run.explain.findings import judge
from graphtool.run.explain.observer import Observer
from graphtool.usercode.calling import calls_watched_by
from graphtool.usercode.failures import describe_failure
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions
from tests.helpers.commands import run
from tests.helpers.frameworks import exported_tensorflow as exported
from tests.helpers.frameworks import traced_tensorflow as graph
from tests.helpers.support import f32, labels, nodes, parsed, titles, traced, viewed, write

tf = pytest.importorskip("tensorflow")

import keras  # noqa: E402

from sample_programs import tensorflow_functions as samples  # noqa: E402

HEADER = "import numpy as np, tensorflow as tf\n"
scale = tf.Variable(2.0)
_files = itertools.count()


def refusal(function, *shapes, **options):
    with pytest.raises(GraphtoolError) as caught:
        exported(function, *shapes, **options)
    assert len(str(caught.value).splitlines()) <= 8
    return str(caught.value)


def program(folder, source):
    path = folder / f"program{next(_files)}.py"
    write(path, source, HEADER)
    return runpy.run_path(str(path))["f"]


def parameters(module):
    return {each.name: each.type for each in module.main.parameters}


@tf.function
def scaled(x):
    with tf.name_scope("scaling"):
        return x * scale


def looped(x):
    for _ in tf.range(5):
        x = scaled(x) - 1
    return x


def switched(x):
    return tf.switch_case(tf.cast(x[0], tf.int32), [lambda: x + 1, lambda: -x, lambda: x * x])


def stateful(x):
    scale.assign(2.0)
    if x[0] > 0:
        scale.assign_add(x[1])
    return x - scale


def differentiated(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        for _ in tf.range(3):
            if y[0] > 0:
                y = scaled(y)
    return tape.gradient(y, x)


@tf.function
def waved(x):
    return tf.sin(x) * x if x[0] > 0 else x


def called_then_differentiated(x):
    plain = waved(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = waved(x)
    return plain - tape.gradient(y, x)


def piped(x):
    return tf.data.Dataset.from_tensor_slices(x).map(lambda each: each * 2).reduce(0.0, lambda a, b: a - b)


def checked(x):
    tf.debugging.assert_positive(x)
    return tf.nn.dropout(tf.py_function(np.tanh, [x], tf.float32), 0.5)


PROGRAMS = [looped, switched, stateful, differentiated, called_then_differentiated, piped, checked]


def graph_def_ops(defined, library):
    """Each op, with its inputs' ops in order and its control inputs' ops. A function counts once for each call."""
    ops = {each.name: each.op for each in defined if each.op != "Placeholder"}
    found = collections.Counter()
    for node in (each for each in defined if each.name in ops):
        data = tuple(ops.get(each.partition(":")[0]) for each in node.input if each[0] != "^")
        found[node.op, data, tuple(sorted(ops[each[1:]] for each in node.input if each[0] == "^"))] += 1
        for value in node.attr.values():
            for function in [value.func] if value.HasField("func") else value.list.func:
                found += graph_def_ops(library[function.name].node_def, library)
    return found


def module_ops(module, name):
    own = module.computations[name].nodes
    ops = {value.name: node.op for node in own for value in node.results}
    named = {node.name: node.op for node in own}
    found = collections.Counter()
    for node in own:
        after = tuple(sorted(map(named.get, node.after)))
        found[node.op, tuple(map(ops.get, node.operands)), after] += 1
        for call in node.calls:
            found += module_ops(module, call.computation)
    return found


@pytest.mark.parametrize("function", PROGRAMS)
def test_ops_and_edges_are_those_of_the_graph_def_and_read_back(function):
    function = tf.function(function)
    module = graph(function, "f32[3]")
    definition = function.get_concrete_function(tf.TensorSpec([3])).graph.as_graph_def()
    library = {each.signature.name: each for each in definition.library.function}
    assert module_ops(module, module.entry) == graph_def_ops(definition.node, library)
    for render in (render_text, render_json):
        assert render(parsed(render(module))) == render(module)
    assert labels(viewed(module))
    # The second trace has other counters in all its generated names.
    assert render_text(graph(function, "f32[3]")) == render_text(module)


def evaluate(module, name, arguments):
    """Runs a module by its roles and bindings alone, with TensorFlow's own kernels for the other ops."""
    computation = module.computations[name]
    values = {each.name: value for each, value in zip(computation.parameters, arguments, strict=True)}
    for node in computation.nodes:
        operands = [values[each] for each in node.operands]

        def enter(call, operands):
            return evaluate(module, call.computation, [operands[each.operand] for each in call.bindings])

        calls = {call.case or call.role: call for call in node.calls}
        if "body" in calls:
            while enter(calls["condition"], operands)[0]:
                operands = enter(calls["body"], operands)
            results = operands
        elif calls:
            results = enter(calls.get("call") or calls[str(operands[0].numpy()).lower()], operands)
        else:
            results = kernel(node, operands)
        values |= {each.name: value for each, value in zip(node.results, results, strict=False)}
    return [values[each] for each in computation.outputs]


def kernel(node, operands):
    dtype = {"f": tf.float32, "i": tf.int32, "b": tf.bool}.get(node.results[0].type[0]) if node.results else None
    settings = {key: eval(value) for key, value in node.attributes}
    if node.op == "Const":
        return [tf.constant(settings["value"], dtype)]
    settings |= {"Cast": {"DstT": dtype}, "ReadVariableOp": {"dtype": dtype}}.get(node.op, {})
    ports = [each.name for each in tf.compat.v1.get_default_graph().op_def_for_type(node.op).input_arg]
    return [getattr(tf.raw_ops, node.op)(**dict(zip(ports, operands, strict=True)), **settings)]


@pytest.mark.parametrize("function", [looped, switched, stateful])
def test_following_the_bindings_computes_what_tensorflow_does(function):
    module, original = graph(function, "f32[2]"), tf.function(function)
    for x in map(tf.constant, ([0.0, 3.0], [1.0, 4.0], [2.0, 5.0])):
        expected = original(x)
        (result,) = evaluate(module, module.entry, [x, scale.handle][: len(module.main.parameters)])
        np.testing.assert_array_equal(result, expected)


def test_a_loop_has_its_trips_scopes_lines_and_variable():
    module = graph(looped, "f32[2]")
    (loop,), (product,) = nodes(module, "While"), nodes(module, "Mul")
    assert (loop.trips, loop.effects, parameters(module)) == (5, ("Read",), {"x": "f32[2]", "scale": "Ref{f32[]}"})
    assert {node.origin.scope for node in nodes(module)} == {(), ("scaling",)}
    first, inner = looped.__code__.co_firstlineno, scaled.python_function.__code__.co_firstlineno
    assert [frame.line for frame in product.origin.source] == [inner + 3, first + 2, first + 1]


def test_a_loop_and_a_branch_are_drawn_as_regions():
    loop, branch = viewed(graph(samples.halve_until_small, "f32[3]")), viewed(graph(samples.collatz_step))
    assert {"carry", "next carry", "go on?", "PrintV2"} <= set(labels(loop))
    assert "NoOp" not in labels(loop)
    assert {"true", "false"} <= set(titles(branch))


def test_a_module_and_its_methods_name_their_variables():
    weights = ["self.hidden.w", "self.hidden.b", "self.head.w", "self.head.b"]
    module = graph(samples.perceptron, "f32[4,8]")
    assert list(parameters(module)) == ["x", *weights]
    assert [(each.origin.scope, each.origin.source[0].function) for each in nodes(module, "MatMul")] == [
        (("hidden",), "Dense.__call__"),
        (("head",), "Dense.__call__"),
    ]
    assert list(parameters(graph(samples.perceptron.train, "f32[4,8]", "f32[4,1]"))) == ["x", "y", *weights]
    assert list(parameters(graph(samples.perceptron.head.__call__, "f32[4,16]"))) == ["x", "self.w", "self.b"]


def test_keras_models_give_their_own_inputs_or_are_built_by_the_trace():
    def layers():
        return [keras.layers.Dense(3, name="first"), keras.layers.Dense(2, name="second")]

    built = graph(keras.Sequential([keras.Input((4,)), *layers()], name="net"))
    assert parameters(built) == parameters(graph(keras.Sequential(layers(), name="net"), "f32[?,4]"))
    assert parameters(built)["net.second.kernel"] == "Ref{f32[3,2]}"
    assert [each.origin.scope for each in nodes(built, "MatMul")] == [("net", "first"), ("net", "second")]
    a, b = keras.Input((2,), name="a"), keras.Input((3,), name="b")
    joined = graph(keras.Model({"a": a, "b": b}, keras.layers.Concatenate()([a, b])))
    assert parameters(joined) == {"inputs.a": "f32[?,2]", "inputs.b": "f32[?,3]"}


def test_trees_symbolic_sizes_strings_and_statics():
    def f(batch, text, *, axis, mask):
        return {"size": tf.strings.length(text), "parts": (tf.reduce_sum(batch["x"], axis), None, batch["a"][0], mask)}

    module = graph(f, "{x: f64[b,3], a: (u8[2], bf16[])}", "string[2]", "mask=bool[]", statics={"axis": 1})
    types = {"batch.a[0]": "u8[2]", "batch.a[1]": "bf16[]", "batch.x": "f64[b,3]", "text": "string[2]"}
    assert parameters(module) == types | {"mask": "bool[]"}
    results = dict(zip(module.main.output_names, map(module.main.types().get, module.main.outputs), strict=True))
    parts = {"result.parts[0]": "f64[?]", "result.parts[2]": "u8[2]", "result.parts[3]": "bool[]"}
    assert results == parts | {"result.size": "i32[2]"}


def test_inputs_may_be_arrays_tensors_variables_and_python_values():
    def f(x, y, state, times):
        return state.assign_add(tf.reduce_sum(x + y) * times)

    module = graph(f, inputs=lambda: (np.ones(2, "float32"), tf.ones([]), tf.Variable(0.0), 3))
    assert parameters(module) == {"x": "f32[2]", "y": "f32[]", "state": "Ref{f32[]}"}


def test_a_concrete_function_and_a_saved_model(tmp_path):
    concrete = samples.perceptron.__call__.get_concrete_function(tf.TensorSpec([4, 8]))
    assert len(nodes(graph(concrete), "MatMul")) == 2
    holder = tf.Module()
    holder.step = samples.collatz_step
    tf.saved_model.save(holder, tmp_path)
    assert nodes(graph(tf.saved_model.load(tmp_path).step, "i32[]"), "FloorDiv")


EDITABLE = """
    v = tf.Variable(1.0)
    table, weights = np.arange(500, dtype="float32"), tf.constant(np.arange(300, dtype="float32"))
    @tf.function
    def inner(x):
        return tf.sin(x) + table[:200] + weights[:200]
    @tf.function
    def f(x):
        while x[0] < 7:
            x = inner(x)
            v.assign_add(1.0)
        return tf.reduce_sum(x, keepdims=False) * v
"""


@pytest.mark.parametrize(
    "old, new, stage",
    [
        ("tf.sin", "tf.cos", ""),
        ("< 7", "< 7.000001", ""),
        ("assign_add", "assign_sub", ""),
        ("function\n    def f", "function(jit_compile=True)\n    def f", ""),
        ("function\n    def inner", "function(jit_compile=True)\n    def inner", ""),
        ("keepdims=False", "keepdims=True", ""),
        *(
            (f"np.arange({size}, ", f"np.r_[:150, 0, 151:{size}].astype(", stage)
            for size in (500, 300)
            for stage in ("", "hlo")
        ),
    ],
)
def test_an_edit_is_a_difference_and_counters_are_not(folder, old, new, stage):
    sources = EDITABLE, EDITABLE, EDITABLE.replace(old, new)
    first, again, edited = (graph(program(folder, each), "f32[200]", stage=stage) for each in sources)
    assert render_text(first) == render_text(again)
    assert compare(first, again).same
    assert not compare(first, edited).same


def test_a_scope_that_is_opened_twice_has_no_number():
    module = graph(lambda x: scaled.python_function(scaled.python_function(x)), "f32[]")
    assert [(each.original, each.origin.scope) for each in nodes(module, "Mul")] == [
        ("scaling/mul", ("scaling",)),
        ("scaling_1/mul", ("scaling",)),
    ]


def test_strings_are_exact():
    module = graph(lambda: (tf.constant('a "b"\n'), tf.constant([b"\xff\x00", b""]), tf.constant("x" * 300 + "y")))
    short, binary, long = (lookup(each.attributes, "value") for each in nodes(module, "Const"))
    assert (short, binary) == (r'"a \"b\"\n"', '[0xff00, ""]')
    assert "sha256:" in long
    assert render_text(parsed(render_text(module))) == render_text(module)


@pytest.mark.parametrize("stage", ["hlo", "optimized"])
def test_xla_stages_keep_names_and_lines(stage):
    weights = tf.ones([1000])

    def f(x, *, times):
        return scaled(x["a"]) * times + tf.reduce_sum(weights * x["a"][0])

    export = exported(f, "{a: f32[3]}", statics={"times": 3}, stage=stage, keep_native=True)
    assert parameters(export.module) == {"x.a": "f32[3]", "scale": "f32[]", "captured": "f32[1000]"}
    assert "scaled" in {frame.function for each in nodes(export.module) for frame in each.origin.source}
    assert sys.prefix not in export.native
    assert len(nodes(parsed(export.native))) == len(nodes(export.module))


@pytest.mark.parametrize(
    "function, shape, words",
    [
        (samples.halve_until_small, "f32[3]", ["no tf.print", 'tf.print("largest:"']),
        (lambda x: tf.strings.as_string(x), "f32[3]", ["no strings", "as_string"]),
        (lambda x: x, "string[]", ["no strings"]),
        (lambda x: tf.numpy_function(np.tanh, [x], tf.float32), "f32[3]", ["no PyFunc op", "numpy_function"]),
        (looped, "f32[b]", ["x is f32[b]", "--shape"]),
    ],
)
def test_what_xla_cannot_compile_is_named(function, shape, words):
    message = refusal(function, shape, stage="hlo")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "line, words",
    [
        ("return tf.Variable(1.0).assign_add(x[0])", "outside"),
        ("return x + tf.Variable(x)", "outside"),
        ("return tf.keras.layers.Dense(2)(x[None])", "outside"),
        ("return x.numpy()", "tf.print"),
        ("return x + tf.ones([7])", "Dimensions must be equal"),
    ],
)
def test_an_error_has_the_users_line(folder, line, words):
    message = refusal(program(folder, f"def f(x):\n    {line}"), "f32[3]")
    assert words in message
    assert f".py:3, in f\n    {line}" in message


def test_a_plain_function_that_is_traced_as_jax_gets_the_flag_suggested():
    with pytest.raises((TypeError, ValueError)) as caught:
        traced(lambda x: tf.tanh(x), f32(3))
    assert "--framework tensorflow" in describe_failure(caught.value, FrameMaker()).hint


def test_autograph_can_be_turned_on_for_a_function_that_has_it_off():
    function = tf.function(stateful, autograph=False)
    assert "--autograph" in refusal(function, "f32[2]")
    assert nodes(graph(function, "f32[2]", autograph=True), "If")


def test_to_code_is_tensorflows_own():
    pairs = [(scaled, scaled.python_function), (samples.perceptron, samples.Perceptron.__call__.python_function)]
    for target, function in pairs:
        assert frameworks.converted_source(target, TraceOptions(), FrameMaker()) == tf.autograph.to_code(function)


EXPLAINED = """
    count, total = tf.Variable(0.0), 0.0
    @tf.function
    def helper(x):
        print("helper")  # trace-time trace-time-effect tf.print
        return x * count  # graph
    helper(tf.ones([2]))
    @tf.function
    def f(x, flag=False):
        global total
        total = total + 1  # trace-time trace-time-effect assign
        count.assign_add(1.0)  # graph state variable
        unused = x * count  # dead dead-code assign
        if flag:  # trace-time
            return x  # not-run
        for _ in range(20):  # trace-time unrolled-loop tf.range
            x = x + np.random.rand()  # graph baked-value tf.random
        while x[0] > 1:  # graph
            tf.print(x)  # graph
            x = helper(x)  # graph
        return x  # trace-time
"""


def test_explain_tells_tracing_from_running(folder):
    function, observer = program(folder, EXPLAINED), Observer()
    with calls_watched_by(observer):
        module = graph(function, "f32[2]")
    explanation = judge(observer.observation, module, ())
    lines = enumerate(EXPLAINED.splitlines(), 1)
    marks = {number: text.partition("  # ")[2].split() for number, text in lines if "  # " in text}
    roles = {verdict.line: verdict.role for each in explanation.excerpts for verdict in each.verdicts}
    assert roles == {number: mark[0] for number, mark in marks.items()}
    expected = {number: mark[1] for number, mark in marks.items() if mark[1:]}
    assert {each.line: each.kind for each in explanation.findings} == expected
    assert all(marks[each.line][2] in each.message + each.remedy for each in explanation.findings)


@pytest.mark.parametrize("batch", ["", "7,"])
@pytest.mark.parametrize("flags", [{}, {"transpose_a": True}, {"transpose_b": True}, {"adjoint_a": True}])
def test_matmul_costs(batch, flags):
    left = "5,2" if flags.keys() & {"transpose_a", "adjoint_a"} else "2,5"
    right = "3,5" if "transpose_b" in flags else "5,3"
    module = graph(lambda a, b: tf.matmul(a, b, **flags), f"f32[{batch}{left}]", f"f32[{batch}{right}]")
    total = Stats(module).total
    assert (total.flops, total.unknown) == (2 * 2 * 5 * 3 * (7 if batch else 1), frozenset())


@pytest.mark.parametrize("padding", ["SAME", "VALID", [(2, 0), (1, 3)]])
@pytest.mark.parametrize("stride, dilation", [(1, 1), (2, 1), (1, 2)])
def test_convolution_costs_what_xla_says(padding, stride, dilation):
    def in_jax(x, w):
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, w, (stride,) * 2, padding, None, (dilation,) * 2, layout)

    whole = padding if isinstance(padding, str) else [(0, 0), *padding, (0, 0)]
    module = graph(lambda x, w: tf.nn.conv2d(x, w, stride, whole, dilations=dilation), "f32[2,9,8,3]", "f32[3,2,3,5]")
    expected = jax.jit(in_jax).lower(f32(2, 9, 8, 3), f32(3, 2, 3, 5)).cost_analysis()["flops"]
    assert Stats(module).total.flops == expected


def test_costs_agree_with_the_same_program_in_jax_or_are_unknown():
    ours = graph(lambda x: tf.reduce_sum(tf.nn.relu(tf.tanh(x) * x - tf.exp(x)), 1), "f32[4,6]")
    theirs = traced(lambda x: jnp.maximum(jnp.tanh(x) * x - jnp.exp(x), 0).sum(1), f32(4, 6))
    assert Stats(ours).total[:2] == Stats(theirs).total[:2]
    unsure = graph(lambda x: tf.linalg.inv(tf.linalg.cholesky(x)), "f32[4,4]")
    assert Stats(unsure).total.unknown == {"Cholesky", "MatrixInverse"}


def test_every_spelling_is_an_op_of_tensorflows_with_a_kind():
    assert [op for op in dialect.OPS if not hasattr(tf.raw_ops, op)] == []
    assert {each.name for op, each in dialect.OPS.items() if each.kind == "other" and each.name != op} == {
        "addupdate",
        "swap",
    }


def test_the_command_prints_only_what_the_user_does(folder, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    write("model.py", "print('imported')\n@tf.function\ndef f(x):\n    return 'yes' if x > 0 else 'no'", HEADER)
    done = run("export", "model:f", "--shape", "i32[]", "--format", "json", new_process=True)
    assert done.stderr == "imported\n"
    frames = [
        each for one in json.loads(done.stdout)["computations"] for node in one["nodes"] for each in node["source"]
    ]
    assert {(each["file"], each["line"]) for each in frames} == {("model.py", 5)}


def test_the_python_api_takes_a_function():
    assert "Tanh" in str(graphtool.trace(tf.function(lambda x: tf.tanh(x)), shape="f32[3]"))


@pytest.mark.parametrize("wrapper", ["py_function", "numpy_function"])
def test_the_body_of_a_python_function_is_compared(folder, wrapper):
    source = f"f = lambda x: tf.{wrapper}(lambda v: v * {{}}, [x], tf.float32)"
    old, same, new = (graph(program(folder, source.format(scale)), "f32[3]") for scale in (2, 2, 3))
    assert compare(old, same).same
    assert not compare(old, new).same
