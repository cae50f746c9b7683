"""Writes through views and tied weights, held against what running the program shows."""

import random

import pytest

from graphtool.analyses.stats import Stats
from tests.helpers.frameworks import only, traced_torch

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

SQUARE = "f32[4,4]"


def inputs_read(module):
    """Those that the first result is made from, by operands alone."""
    makers = {result.name: node for node in module.main.nodes for result in node.results}
    reached, pending = set(), [module.main.outputs[0]]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += makers[name].operands if name in makers else ()
    return {each.name for each in module.main.parameters} & reached


def inputs_that_matter(function):
    def result(changed):
        generator = torch.Generator().manual_seed(0)
        return function(*(torch.rand(4, 4, generator=generator) + (3 if each == changed else 1) for each in "abc"))

    return {each for each in "abc" if not torch.equal(result(each), result(None))}


def program(*lines):
    scope = {"torch": torch}
    exec("\n    ".join(["def f(a, b, c):", "out = torch.ones(4, 4)", *lines]), scope)
    return scope["f"]


@pytest.mark.parametrize(
    "lines",
    [
        ["out[:, :2] = a[:, 2:]", "out[:, 2:] = b[:, 2:]", "return out.relu()"],
        ["out[0] = a[0]", "return out"],
        ["row = out[1]", "out.add_(a)", "return row * 2"],
        ["out[0] = a[0]", "out[1] = b[0]", "return out[1].sin() + out[0]"],
        ["left, right = out.chunk(2, 1)", "left.mul_(a[:, :2])", "right.mul_(b[:, :2])", "return right"],
        ["out.t()[0].copy_(a[0])", "return out.view(16)"],
        ["out.diagonal().add_(a[0])", "return out"],
        ["out.detach().add_(a)", "return out"],
        ["torch.add(a[0], b[0], out=out[2])", "return out"],
        ["out[1:][torch.tensor([0])] = a[0]", "return out"],
        ["torch._foreach_add_([out], [a])", "return out"],
        ["with torch.no_grad(): out[0] = a[0]", "return out * 2"],
        ["before = out * b", "out[0] = a[0]", "return before"],
        ["b[0] = a[0]", "return b"],
        ["kept = out.clone()", "out[0] = a[0]", "return kept"],
        ["torch.nn.functional.relu(out[0].add_(a[0]), inplace=True)", "return out"],
    ],
    ids="; ".join,
)
def test_a_result_is_made_from_just_the_inputs_that_change_it(lines):
    function = program(*lines)
    assert inputs_read(traced_torch(function, *[SQUARE] * 3)) == inputs_that_matter(function)


@pytest.mark.parametrize("seed", range(25))
def test_no_generated_write_is_lost(seed):
    chance = random.Random(seed)
    rows = ["out[0]", "out[3]", "out[:, 1]", "out.t()[3]", "out.diagonal()", "out.view(16)[2:6]", "out.unbind()[1]"]
    lines = [f"{name} = {chance.choice(rows)}" for name in "uvw"]
    for name in "abc":
        target, other = chance.sample(["u", "v", "w", chance.choice(rows)], 2)
        lines.append(f"{target}.{chance.choice(['add_', 'mul_', 'copy_'])}({name}[0] + {other})")
    function = program(*lines, f"return {chance.choice(['out', 'u', 'v.sin()', 'w + u'])}")
    assert inputs_read(traced_torch(function, *[SQUARE] * 3)) >= inputs_that_matter(function)


def test_a_write_to_a_buffer_reaches_what_reads_the_buffer():
    class Cached(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", torch.zeros(8, 4))

        def forward(self, key, query):
            self.cache[2] = key
            return self.cache @ query

    assert inputs_read(traced_torch(Cached(), "f32[4]", "f32[4]")) == {"self.cache", "key", "query"}


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(32, 8), nn.Linear(8, 32, bias=False)
        self.head.weight = self.embed.weight
        self.layers = nn.ModuleList([nn.Linear(8, 8)] * 2)

    def forward(self, tokens):
        return self.head(self.layers[1](self.layers[0](self.embed(tokens))))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_tied_weight_is_one_input(device):
    with torch.device(device):
        model = Tied()
    module = traced_torch(model, "i64[2]")
    names = [f"self.{name}" for name, _ in model.named_parameters()]
    assert [each.name for each in module.main.parameters] == [*names, "tokens"]
    assert inputs_read(module) == {*names, "tokens"}
    assert only(module, "embedding").operands[0] == module.main.nodes[-1].operands[1]
    assert Stats(module).input_bytes == sum(each.nbytes for each in model.parameters()) + 2 * 8


def test_a_functional_op_is_not_in_the_module_after_it():
    module = traced_torch(nn.TransformerEncoderLayer(8, 2, 16), "f32[5,2,8]")
    assert only(module, "relu").origin.scope == ()
    assert {node.origin.scope for node in module.main.nodes if node.op == "aten.add.Tensor"} == {()}
