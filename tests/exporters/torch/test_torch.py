"""PyTorch targets, held against the ExportedProgram's own graph and PyTorch's FLOP counter."""

import dataclasses
import inspect
import operator
from pathlib import Path

import pytest

import graphtool
from graphtool.analyses.stats import Stats
from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError
from graphtool.ir import CARRY, PLAIN, SLICE, Literal
from graphtool.program.program import Program
from graphtool.renderers.text import render_text
from graphtool.run.explain.findings import judge
from graphtool.run.explain.observer import Observer
from graphtool.usercode.calling import calls_watched_by
from tests.helpers.commands import refused, run
from tests.helpers.frameworks import only
from tests.helpers.frameworks import traced_torch as traced
from tests.helpers.support import ROOT, labels, viewed, words, write

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch._higher_order_ops import scan  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.nn.attention.flex_attention import flex_attention  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from sample_programs import torch_modules as samples  # noqa: E402

TYPES = {torch.float32: "f32", torch.int64: "i64", torch.bool: "bool", torch.bfloat16: "bf16"}


def error_of(function, *shapes, **options):
    with pytest.raises(GraphtoolError) as raised:
        traced(function, *shapes, **options)
    assert len(str(raised.value).splitlines()) <= 10
    return str(raised.value)


def inputs_of(module):
    return {each.name: each.type for each in module.main.parameters}


def dead(module):
    flow = Program(module).graph
    return [op.label for op in flow.ops if op.is_dead and op.node]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(offset for offset, line in enumerate(lines) if text in line)


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.recurrent = nn.LSTM(8, 8)

    def forward(self, x):
        y, (hidden, _) = self.recurrent(x)
        left, right = y.chunk(2, -1)
        top, at = torch.cat([right, left, right], -1).max(-1)
        return top[at > 1].bfloat16(), hidden[:, at[0]]


@pytest.mark.parametrize(
    "model, shape",
    [
        (samples.perceptron, (2, 8)),
        (samples.ResNet(depth=1).train(), (2, 3, 8, 8)),
        (nn.TransformerEncoderLayer(8, 2, 16), (5, 2, 8)),
        (Assorted(), (5, 2, 8)),
    ],
    ids=["perceptron", "resnet", "transformer", "assorted"],
)
@pytest.mark.filterwarnings("ignore:The tensor attributes")
def test_graph_is_the_exported_programs(model, shape):
    program = torch.export.export(model, (torch.ones(shape),))
    main = traced(model, f"f32{list(shape)}").main
    specs = program.graph_signature.input_specs
    assert [each.name for each in main.parameters[:-1]] == [f"self.{each.target}" for each in specs[:-1]]
    values = dict(zip(program.graph.find_nodes(op="placeholder"), main.parameters, strict=True))
    ours = iter(main.nodes)
    for theirs in (each for each in program.graph.nodes if each.op == "call_function"):
        if theirs.target is operator.getitem:
            values[theirs] = values[theirs.args[0]][theirs.args[1]]
        else:
            node, read = next(ours), []
            torch.fx.map_arg((theirs.args, theirs.kwargs), read.append)
            assert node.op.rpartition(".")[2] == theirs.target.__name__.rpartition(".")[2]
            assert node.op == str(theirs.target) or node.op.startswith("operator.")
            assert [each for each in node.operands if isinstance(each, str)] == [values[each].name for each in read]
            is_many = isinstance(theirs.meta.get("val"), (tuple, list))
            values[theirs] = node.results if is_many or not node.results else node.results[0]
        if isinstance(example := theirs.meta.get("val"), torch.Tensor):
            sizes = ",".join(str(size) if isinstance(size, int) else "?" for size in example.shape)
            assert values[theirs].type == f"{TYPES[example.dtype]}[{sizes}]"
    assert next(ours, None) is None
    assert list(main.outputs) == [values[each].name for each in program.graph.output_node().args[0]]


def changed_at(position):
    tensor = torch.zeros(1000, dtype=torch.bfloat16)
    tensor[position] = 1
    return lambda x: x.sum() + tensor


@pytest.mark.parametrize(
    "old, new",
    [
        (lambda x: x * 2, lambda x: x * 2.0),
        (lambda x: x * 0.0, lambda x: x * -0.0),
        (lambda x: x.clamp(min=1), lambda x: x.clamp(max=1)),
        (lambda x: x.softmax(0), lambda x: x.softmax(1)),
        (lambda x: torch.add(x, x), lambda x: torch.add(x, x, alpha=2)),
        (lambda x: functional.gelu(x), lambda x: functional.gelu(x, approximate="tanh")),
        (lambda x: functional.layer_norm(x, [2], x[0]), lambda x: functional.layer_norm(x, [2], None, x[0])),
        (lambda x: x[x[0].long(), :], lambda x: x[:, x[0].long()]),
        (lambda x: x.sort()[0], lambda x: x.sort(descending=True)[0]),
        (changed_at(500), changed_at(501)),
    ],
)
def test_an_edit_to_any_argument_is_a_difference(old, new):
    assert not compare(traced(old, "f32[2,2]"), traced(new, "f32[2,2]")).same


def test_counters_are_no_difference():
    def old(x):
        return (x.nonzero() + torch.tensor([1])).sum()

    def new(x):
        x.sin().nonzero() * torch.tensor([2])
        return (x.nonzero() + torch.tensor([1])).sum()

    assert {each.kind for each in compare(traced(old, "f32[4]"), traced(new, "f32[4]")).changes} == {"added"}


def test_constants_are_exact():
    table = torch.tensor([[0.1, -0.0], [float("inf"), 3]])
    module = traced(lambda x: x * table + torch.tensor([1, 2]), "f32[2,2]")
    assert only(module, "mul").operands[1] == Literal("f32[2,2]", "[[0.1, -0.0], [inf, 3.0]]")
    assert only(module, "lift_fresh_copy").operands == (Literal("i64[2]", "[1, 2]"),)
    assert list(inputs_of(module)) == ["x"]


def test_trees_statics_and_symbolic_sizes():
    @dataclasses.dataclass
    class Answer:
        both: object
        rest: object

    def function(batch, extra, *, axis):
        return Answer(torch.cat([batch["x"], batch["pair"][0]], axis), {"flat": extra.flatten(), "none": None})

    module = traced(function, "{x: f32[b,3], pair: (f32[2*b,3], i32[])}", "bf16[n+1,b]", axis=0)
    assert inputs_of(module) == {
        "batch.x": "f32[b,3]",
        "batch.pair[0]": "f32[2*b,3]",
        "batch.pair[1]": "i32[]",
        "extra": "bf16[n + 1,b]",
    }
    assert only(module, "cat").results[0].type == "f32[3*b,3]"
    assert module.main.output_names == ("result.both", "result.rest.flat")


def test_a_size_that_the_code_bounds_is_recorded_and_one_that_it_fixes_is_refused(capsys):
    table = torch.ones(64)
    assert traced(lambda x: x + table[: x.shape[0]], "f32[t]").attributes == (("sizes", "t <= 64"),)
    assert "t <= 64" in capsys.readouterr().err
    assert "every value of t" in error_of(lambda x: x / len(x), "f32[t]")
    assert only(traced(lambda x, y: x[1:] + y, "f32[b]", "f32[b-1]"), "add").results[0].type == "f32[b - 1]"
    pooled = traced(nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.MaxPool2d(2)), "f32[2,3,8,w]")
    assert "w" in only(pooled, "max_pool2d").results[0].type
    assert "tensor a (b) must match" in error_of(torch.add, "f32[b]", "f32[c]")
    assert "Try b" in error_of(torch.sin, "f32[a*b]")


def test_weights_are_named_and_not_allocated():
    class Huge(nn.Module):
        def __init__(self):
            super().__init__()
            self.wide = nn.Linear(1_000_000, 1_000_000, bias=False)
            self.scale = torch.ones(1_000_000)

        def forward(self, x):
            return self.wide(x) * self.scale + torch.arange(1_000_000)

    module = traced(lambda model, x: model(x), inputs=lambda: (Huge(), torch.randn(2, 1_000_000)))
    assert inputs_of(module) == {
        "model.wide.weight": "f32[1000000,1000000]",
        "model.scale": "f32[1000000]",
        "x": "f32[2,1000000]",
    }
    assert only(module, "linear").origin.scope == ("model.Huge", "wide.Linear")
    assert "meta" not in render_text(module)


def test_a_tensor_that_is_passed_twice_is_two_inputs():
    assert only(traced(lambda a, b: a - b, inputs=(torch.ones(2),) * 2), "sub").operands == ("a", "b")


def test_methods_and_functions_name_the_weights_that_they_use():
    gain = nn.Parameter(torch.randn(4))

    def loss(x):
        return (net(x) * gain).sum()

    net = samples.perceptron
    weights = ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert list(inputs_of(traced(loss, "f32[2,8]"))) == [*(f"net.{each}" for each in weights), "captured", "x"]
    assert list(inputs_of(traced(net.forward, "f32[2,8]"))) == [*(f"self.{each}" for each in weights), "input"]


def test_buffer_updates_are_kept():
    class Averages(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(3)
            self.register_buffer("mean", torch.zeros(3))

        def forward(self, x):
            self.norm(x)
            self.mean = self.mean * 0.9
            return x.sin()

    model = nn.Sequential(Averages())
    training = traced(model, "f32[4,3]")
    assert only(training, "batch_norm").effects == only(training, "add_").effects == ("Write",)
    assert dict(zip(training.main.output_names, training.main.outputs, strict=True)) == {
        "result": only(training, "sin").name,
        "self.0.mean": only(training, "mul").name,
    }
    assert dead(training) == []
    assert dead(traced(model.eval(), "f32[4,3]")) == ["batch_norm"]


def test_a_write_through_a_view_is_ordered_and_alive():
    def function(x):
        y = x.exp()
        before = y.sin()
        y[0].mul_(2)
        x.cos().neg_()
        return before, y.tanh()

    module = traced(function, "f32[2,2]")
    assert only(module, "mul_").after == (only(module, "sin").name,)
    assert only(module, "tanh").after == (only(module, "mul_").name,)
    assert dead(module) == ["cos", "neg_"]


def test_a_write_inside_no_grad_is_kept():
    total = torch.zeros(2)

    def function(x):
        with torch.no_grad():
            total.add_(x)
        return x * total

    module = traced(function, "f32[2]")
    block = only(module, "wrap_with_set_grad_enabled")
    assert list(inputs_of(module)) == ["captured", "x"]
    assert (block.calls[0].role, block.effects) == ("call", ("Write",))
    assert block.origin.source[0].line == line_of(function, "no_grad")
    assert only(module, "add_").origin.source[0].line == line_of(function, "add_")
    assert dead(module) == []


def control(x, w):
    def shrink(y):
        return y * w

    y = torch.cond(x.sum() > 0, shrink, torch.cos, (x,))
    (z,) = torch.while_loop(lambda z: z.mean() > 1, lambda z: (z / w,), (y,))
    return scan(lambda carry, row: (carry @ row.diag() - w, carry.tanh()), w.exp(), z)


def test_control_flow_has_roles_bindings_and_lines():
    module = traced(control, "f32[5,3]", "f32[3]")

    def calls(name):
        node = only(module, name)
        return [
            (call.role, call.case, [(node.operands[each.operand], each.mode) for each in call.bindings])
            for call in node.calls
        ]

    passed, carried = [("x", PLAIN), ("w", PLAIN)], [("cond", CARRY), ("w", PLAIN)]
    assert calls("cond") == [("branch", "true", passed), ("branch", "false", passed)]
    assert calls("while_loop") == [("condition", "", carried), ("body", "", carried)]
    assert calls("scan") == [("body", "", [("exp", CARRY), ("while_loop", SLICE), ("w", PLAIN)])]
    assert only(module, "scan").trips == 5
    assert module.computations["cond/true"].nodes == (only(module, "mul"),)
    lines = [frame.line for frame in only(module, "mul").origin.source]
    assert lines == [line_of(control, "y * w"), line_of(control, "torch.cond")]
    assert {"if", "carry", "go on?", "xs", "ys"} <= set(labels(viewed(module)))


def test_an_op_with_no_known_binding_keeps_its_graphs():
    module = traced(lambda q: flex_attention(q, q, q, lambda score, *_: score.tanh()), "f32[1,1,128,16]")
    scoring, masking = only(module, "flex_attention").calls
    assert not scoring.bindings and not masking.bindings
    assert module.computations[scoring.computation].nodes == (only(module, "tanh"),)
    assert "higher_order.flex_attention" in Stats(module).total.unknown


def test_source_has_the_users_lines_and_no_others():
    def helper(x):
        return samples.resnet(x)

    source = only(traced(lambda x: helper(x), "f32[1,3,8,8]"), "linear").origin.source
    assert [(Path(each.file).name, each.line) for each in source[:2]] == [
        ("torch_modules.py", line_of(samples.ResNet, "self.head(")),
        ("test_torch.py", line_of(helper, "resnet")),
    ]
    assert len(source) == 3


def test_layers_fold_and_show_both_names():
    shown = words(viewed(traced(samples.resnet, "f32[b,3,8,8]")))
    assert "blocks.0…3  ×4  Block" in shown
    assert shown.count("conv1  Conv2d") == 1


@pytest.mark.parametrize(
    "function, shapes, biased",
    [
        (functional.linear, [(2, 5, 3), (7, 3)], False),
        (functional.linear, [(5, 3), (7, 3), (7,)], True),
        (torch.matmul, [(4, 1, 5, 3), (2, 3, 7)], False),
        (torch.matmul, [(2, 5, 3), (3, 7)], False),
        (torch.bmm, [(2, 5, 3), (2, 3, 7)], False),
        (torch.addmm, [(7,), (5, 3), (3, 7)], True),
        (torch.baddbmm, [(7,), (2, 5, 3), (2, 3, 7)], True),
        (lambda x, w, b: functional.conv2d(x, w, b, 2, 1, 1, 2), [(2, 4, 9, 9), (6, 2, 3, 3), (6,)], True),
        (lambda x, w: functional.conv1d(x, w, dilation=2), [(2, 4, 9), (6, 4, 3)], False),
        (lambda x, w: functional.conv_transpose2d(x, w, stride=2, groups=2), [(2, 4, 5, 5), (4, 3, 3, 3)], False),
    ],
)
def test_flops_are_those_that_pytorch_counts(function, shapes, biased):
    tensors = tuple(map(torch.ones, shapes))
    with FlopCounterMode(display=False) as counter:
        result = function(*tensors)
    total = Stats(traced(lambda *args: function(*args), inputs=tensors)).total
    assert (total.flops, total.unknown) == (counter.get_total_flops() + biased * result.numel(), frozenset())


def test_an_op_borrows_no_rule_by_its_name():
    total = Stats(traced(lambda x: x[0].sort()[0], "f32[2,4]")).total
    assert (total.flops, total.unknown) == (0, {"aten.sort.default"})


def branches(x):
    if x.sum() > 0:
        return x
    return -x


def test_a_branch_on_a_value_in_a_body_gets_its_own_line():
    message = error_of(lambda x: torch.cond(x[0] > 0, branches, torch.sin, (x,)), "f32[2]")
    assert f"test_torch.py:{line_of(branches, 'if x')}" in message
    assert "depends on a tensor's value" in message


def test_bad_arguments_and_results_get_short_errors():
    assert "f(images) is missing" in error_of(samples.resnet)
    assert "is a class" in error_of(samples.ResNet, "f32[2]")
    assert "no type key" in error_of(torch.sin, "key[]")
    assert "x @ x" in error_of(lambda x: x @ x, "f32[2,3]")
    assert "result is a Normal" in error_of(lambda x: torch.distributions.Normal(x, x, False), "f32[2]")


def test_a_graph_that_export_gets_wrong_is_refused():
    model = nn.Sequential(nn.Linear(2, 2), nn.LayerNorm(2))
    assert "lost track" in error_of(lambda x: model(x).sum().backward(), "f32[2]")
    assert "lost track" in error_of(lambda x: x.sin().data * 2, "f32[2]")


def explained(x):
    print("tracing")
    x.cos()
    if x.ndim > 1:
        x = x.flatten()
    return x.sin()


def test_explain():
    observer = Observer()
    with calls_watched_by(observer):
        module = traced(explained, "f32[2]")
        (excerpt,) = judge(observer.observation, module, ()).excerpts
        assert "explain does not work with torch.cond" in error_of(samples.halve_until_small, "f32[2]")
    assert [each.role for each in excerpt.verdicts] == ["trace-time", "dead", "trace-time", "not-run", "graph"]


def test_command_is_quiet_and_loads_no_jax(folder):
    source = """
        import sys
        sys.modules["jax"] = None
        model = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU())
    """
    write("net.py", source, header="import torch\n")
    done = run("export", "net:model", "-s", "f32[b,8]", "-f", "native", new_process=True)
    assert "torch.ops.aten.linear.default" in done.stdout
    assert not done.stderr
    assert str(ROOT) not in done.stdout


def test_command_gives_a_short_error_for_a_branch_on_a_value(folder):
    write("net.py", inspect.getsource(branches), header="import torch\n")
    message = refused("export", "net:branches", "-s", "f32[3]", "--framework", "torch", new_process=True)
    assert "net.py:3" in message
    assert "torch.cond" in message
    assert len(message.splitlines()) <= 6


def test_the_python_api_takes_a_module():
    assert "aten.linear" in str(graphtool.trace(torch.nn.Linear(3, 2), torch.ones(3)))
