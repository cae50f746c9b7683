"""Keras's layers: their cost, held against what XLA makes of them, and their inputs and order in a picture."""

import pytest

from graphtool.analyses.stats import Stats
from tests.helpers.frameworks import traced_tensorflow
from tests.helpers.support import edges, labels, viewed

tf = pytest.importorskip("tensorflow")

import keras  # noqa: E402
from keras import layers  # noqa: E402

TOKENS, IMAGES = (2, 6, 16), (2, 8, 8, 4)


class SelfAttention(layers.MultiHeadAttention):
    def build(self, shape):
        super().build(shape, shape)

    def call(self, x):
        return super().call(x, x, use_causal_mask=True)


def forward_and_gradient(layer, shape):
    layer(tf.ones(shape))

    def forward(x):
        return layer(x, training=True)

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forward(x)
            loss = tf.reduce_sum(y * y)
        return tape.gradient(loss, [x, *layer.trainable_variables])

    return forward, gradient


def cost(function, shape, **options):
    return Stats(traced_tensorflow(function, f"f32{list(shape)}", **options)).total


@pytest.mark.parametrize(
    "layer, shape",
    [
        (SelfAttention(4, 4), TOKENS),
        (layers.Activation("silu"), TOKENS),
        (layers.Softmax(), TOKENS),
        (layers.Activation("log_softmax"), TOKENS),
        (layers.LayerNormalization(), TOKENS),
        (layers.BatchNormalization(), IMAGES),
        (layers.MaxPool2D(3, 2, "same"), IMAGES),
        (layers.GlobalAvgPool2D(), IMAGES),
        (layers.Conv2D(6, 3, 2, "same"), IMAGES),
        (layers.SeparableConv2D(6, 3, dilation_rate=2), IMAGES),
        (layers.Conv2DTranspose(6, 3, 2), IMAGES),
        (layers.Lambda(tf.nn.local_response_normalization), IMAGES),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_layer_and_its_gradient_cost_what_their_hlo_does(layer, shape):
    for function in forward_and_gradient(layer, shape):
        total = cost(function, shape)
        assert not total.unknown
        assert total.flops == pytest.approx(cost(function, shape, stage="hlo").flops, rel=0.03)


@pytest.mark.parametrize("kind, gates", [(layers.SimpleRNN, 1), (layers.GRU, 3), (layers.LSTM, 4)])
def test_a_recurrent_layer_costs_its_products_on_every_step(kind, gates):
    shape = batch, steps, width = 32, 5, 128
    products = 2 * batch * steps * gates * width * (width + width)
    totals = [cost(each, shape) for each in forward_and_gradient(kind(width), shape)]
    assert not any(each.unknown for each in totals)
    assert [each.flops for each in totals] == pytest.approx([products, 3 * products], rel=0.03)


def test_no_other_common_layer_has_an_unknown_cost():
    names = "elu gelu hard_silu leaky_relu log_sigmoid mish relu6 selu softplus softsign"
    others = layers.AvgPool2D(2), layers.Dropout(0.1), layers.GroupNormalization(2), layers.UpSampling2D()
    model = keras.Sequential([*map(layers.Activation, names.split()), *others])
    for function in forward_and_gradient(model, IMAGES):
        assert not cost(function, IMAGES).unknown


def towers():
    query, answer = keras.Input((4,), name="query"), keras.Input((4,), name="answer")
    shared = layers.Dense(3, name="shared")
    return keras.Model([query, answer], layers.Subtract(name="gap")([shared(query), shared(answer)]), name="towers")


def test_inputs_keep_their_names():
    module = traced_tensorflow(towers())
    assert [each.name for each in module.main.parameters[:2]] == ["query", "answer"]
    assert {"query", "answer"} <= set(labels(viewed(module)))
    single = keras.Sequential([keras.Input((4,), name="pixels"), *(layers.Dense(4) for _ in range(12))])
    assert "pixels" in labels(viewed(traced_tensorflow(single)))
    unnamed = keras.Sequential([keras.Input((4,)), layers.Dense(4)])
    assert traced_tensorflow(unnamed).main.parameters[0].name == "inputs"


def test_two_reads_of_a_weight_have_no_order_and_a_write_has_one():
    assert {kind for _, _, kind, _ in edges(viewed(traced_tensorflow(towers())))} == {"data"}
    count = tf.Variable(0.0)

    def counted(x):
        count.assign(x)
        return tf.sin(count)

    assert {kind for _, _, kind, _ in edges(viewed(traced_tensorflow(counted, "f32[]")))} > {"data"}
