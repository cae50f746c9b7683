"""The cost of PyTorch's layers, held against its own counter, which sees only products, and against JAX's layers."""

import jax
import pytest

from graphtool.analyses.stats import Stats
from tests.helpers.costs import ours
from tests.helpers.frameworks import traced_torch
from tests.helpers.support import f32

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.nn.attention import SDPBackend, sdpa_kernel  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:The tensor attribute")
TOKENS, IMAGES = (2, 3, 128), (2, 32, 6, 6)


def forward_and_gradient(layer):
    def forward(x):
        result = layer(x)
        return result[0] if isinstance(result, tuple) else result

    def gradient(x):
        weights = layer.parameters() if isinstance(layer, nn.Module) else ()
        return torch.autograd.grad(forward(x).sum(), [x, *weights])

    return forward, gradient


def cost(function, shape):
    return Stats(traced_torch(function, inputs=(torch.zeros(shape, requires_grad=True),))).total


def counted_by_pytorch(function, shape):
    # The counter knows none of the CPU's fused kernels, and takes no leaf as an argument.
    unfused = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with unfused, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        function(torch.zeros(shape, requires_grad=True).clone())
    return counter.get_total_flops()


@pytest.mark.parametrize(
    "layer, shape",
    [
        (nn.TransformerEncoderLayer(128, 4, 256, batch_first=True), TOKENS),
        (nn.LSTM(128, 128, 2, bidirectional=True), TOKENS),
        (nn.LSTM(128, 128, proj_size=64, batch_first=True), TOKENS),
        (nn.GRU(128, 128, 2), TOKENS),
        (nn.RNN(128, 128), TOKENS),
        (nn.LSTMCell(128, 128), (3, 128)),
        (nn.GRUCell(128, 128), (3, 128)),
        (nn.Conv2d(32, 8, 3, 2, 1), IMAGES),
        (nn.ConvTranspose2d(32, 8, 3, 2), IMAGES),
        (lambda x: torch.einsum("bid,bjd->bij", x, x), (2, 64, 128)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_layer_and_its_gradient_cost_their_products_and_little_more(layer, shape):
    for function in forward_and_gradient(layer):
        total, products = cost(function, shape), counted_by_pytorch(function, shape)
        assert not total.unknown
        assert products <= total.flops <= 1.04 * products


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"enable_gqa": True}])
def test_attention_costs_two_products_and_its_fused_gradient_five(options):
    def attend(x):
        keys = x[:, :2] if "enable_gqa" in options else x
        return functional.scaled_dot_product_attention(x, keys, keys, **options)

    shape = (2, 4, 128, 128)
    forward, gradient = forward_and_gradient(attend)
    product = counted_by_pytorch(forward, shape) / 2
    assert cost(forward, shape).flops == pytest.approx(2 * product, rel=0.02)
    assert cost(gradient, shape).flops == pytest.approx((2 + 5) * product, rel=0.02)


def pooled(x, initial, combine):
    return jax.lax.reduce_window(x, initial, combine, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


IN_JAX = [
    (nn.GELU("tanh"), jax.nn.gelu),
    (nn.SiLU(), jax.nn.silu),
    (nn.ELU(), jax.nn.elu),
    (nn.Mish(), jax.nn.mish),
    (nn.LogSigmoid(), jax.nn.log_sigmoid),
    (nn.Softplus(), jax.nn.softplus),
    (nn.LeakyReLU(), jax.nn.leaky_relu),
    (nn.Hardswish(), jax.nn.hard_swish),
    (nn.Softmax(1), lambda x: jax.nn.softmax(x, 1)),
    (nn.LogSoftmax(1), lambda x: jax.nn.log_softmax(x, 1)),
    (nn.MaxPool2d(2), lambda x: pooled(x, -jax.numpy.inf, jax.lax.max)),
    (nn.AvgPool2d(2), lambda x: pooled(x, 0.0, jax.lax.add) / 4),
    (nn.AdaptiveAvgPool2d(3), lambda x: pooled(x, 0.0, jax.lax.add) / 4),
    (nn.GroupNorm(1, 32, affine=False), lambda x: jax.nn.standardize(x, (1, 2, 3))),
    (nn.LayerNorm(IMAGES[1:], elementwise_affine=False), lambda x: jax.nn.standardize(x, (1, 2, 3))),
    (nn.BatchNorm2d(32, affine=False), lambda x: jax.nn.standardize(x, (0, 2, 3))),
    (nn.RMSNorm(IMAGES[1:], elementwise_affine=False), lambda x: x * (x * x).mean((1, 2, 3), keepdims=True) ** -0.5),
]


@pytest.mark.parametrize("layer, in_jax", IN_JAX, ids=lambda each: type(each).__name__)
def test_a_layer_with_no_products_costs_about_what_it_does_in_jax(layer, in_jax):
    forward, gradient = forward_and_gradient(layer)
    assert cost(forward, IMAGES).flops == pytest.approx(ours(in_jax, f32(*IMAGES)).total.flops, rel=0.05)
    # PyTorch has a formula of its own for each gradient.
    both = ours(jax.value_and_grad(lambda x: in_jax(x).sum()), f32(*IMAGES)).total.flops
    assert both / 2 <= cost(gradient, IMAGES).flops <= both * 2


def test_no_other_common_layer_has_an_unknown_cost():
    names = """AlphaDropout CELU Dropout Dropout2d Hardshrink Hardsigmoid Hardtanh LogSigmoid PReLU ReLU6 RReLU SELU
        Softshrink Softsign Tanhshrink"""
    layers = nn.Sequential(
        *(getattr(nn, name)() for name in names.split()),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(32, 32, 3, padding=1, padding_mode="reflect")),
        nn.InstanceNorm2d(32, affine=True),
        nn.LocalResponseNorm(2),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.LPPool2d(2, 2),
        nn.AdaptiveMaxPool2d(4),
        nn.GLU(),
        nn.Unfold(2),
    )

    def loss(x):
        y = layers(x).diff()
        losses = functional.huber_loss, functional.mse_loss, functional.cross_entropy, functional.cosine_similarity
        return sum(each(y, y.detach()).sum() for each in losses)

    for function in forward_and_gradient(loss):
        assert not cost(function, IMAGES).unknown
