"""A step is named by what its ops compute, in any dialect, and gets no name that they do not prove."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax, nn

from graphtool.program.flow import INPUT, OUTPUT
from graphtool.program.program import Program
from graphtool.views.figure.steps import Steps
from graphtool.views.figure.stream import Stream
from graphtool.views.groups import in_order
from tests.helpers.support import STAGES, f32, traced

NHWC = ("NHWC", "HWIO", "NHWC")


def roles_of(function, stage, x):
    """Between two layers, which make `w` a model's weights."""

    def model(w, x):
        return function(w, x @ w["first"]) @ w["last"]

    weights = {"first": f32(8, 8), "last": f32(8, 8), "gain": f32(8), "shift": f32(8), "kernel": f32(3, 3, 8, 8)}
    module = traced(model, weights | {"each": f32(3, 3, 1, 8)}, x, stage=stage)
    stream = Stream(Program(module).graph, {})
    steps = in_order(Steps(stream).of([op for op in stream.ops if op.kind not in (INPUT, OUTPUT)]))
    assert steps[0].role.text == steps[-1].role.text == "linear 8 → 8"
    return [step.role.text for step in steps[1:-1] if step.role.is_known]


ACTIVATIONS = {
    "ReLU": nn.relu,
    "ReLU6": nn.relu6,
    "GELU": nn.gelu,
    "SiLU": nn.silu,
    "sigmoid": nn.sigmoid,
    "ELU": nn.elu,
    "leaky ReLU": nn.leaky_relu,
    "hard swish": nn.hard_swish,
    "squared ReLU": lambda x: nn.relu(x) ** 2,
    "quick GELU": lambda x: x * nn.sigmoid(1.702 * x),
    "softmax": nn.softmax,
    "log softmax": nn.log_softmax,
}
LAYERS = {
    "RMS norm": lambda w, x: x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * w["gain"],
    "layer norm": lambda w, x: nn.standardize(x) * w["gain"] + w["shift"],
    "batch norm": lambda w, x: nn.standardize(x, (0, 1, 2)) * w["gain"],
    "norm": lambda w, x: x * lax.rsqrt(jnp.sum(x * x, -1, keepdims=True)),
    "conv 3×3, stride 2": lambda w, x: lax.conv_general_dilated(x, w["kernel"], (2, 2), "SAME", None, None, NHWC),
    "conv 3×3, depthwise": lambda w, x: lax.conv_general_dilated(x, w["each"], (1, 1), "SAME", None, None, NHWC, 8),
    "conv 3×3, transposed, stride 2": lambda w, x: lax.conv_transpose(x, w["kernel"], (2, 2), "SAME"),
    "max pool 2×2, stride 2": lambda w, x: lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
    "dropout": lambda w, x: jnp.where(jax.random.bernoulli(jax.random.key(0), 0.9, x.shape), x / 0.9, 0),
}


@pytest.mark.parametrize("stage", [STAGES[0], STAGES[2]])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation(name, stage):
    assert roles_of(lambda _, x: ACTIVATIONS[name](x), stage, f32(2, 6, 8)) == [name]


@pytest.mark.parametrize("stage", [STAGES[0], STAGES[2]])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer(name, stage):
    assert roles_of(LAYERS[name], stage, f32(2, 6, 6, 8)) == [name]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.maximum(x, 0.5),
        lambda x: x * nn.sigmoid(3 * x),
        lambda x: jnp.exp(x) * jnp.exp(x).sum(-1)[..., None],
    ],
)
def test_a_near_miss_gets_no_name(function):
    assert roles_of(lambda _, x: function(x), "jaxpr", f32(2, 6, 8)) == []
