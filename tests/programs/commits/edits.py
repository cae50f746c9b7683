"""Each commit: the replacements that make it, the most entries that its report may have, and what they must say."""

from typing import NamedTuple


class Commit(NamedTuple):
    model: str
    edits: list[tuple[str, str]]
    most: int
    says: list[str]

    def check(self, entries):
        assert 1 <= len(entries) <= self.most, entries
        assert all(words in "\n".join(entries) for words in self.says), entries


def commit(model, *edits, most=1, says):
    return Commit(model, list(edits), most, says)


COMMITS = {
    "nnx activation": commit("nnx", ("nn.gelu", "nn.silu"), says=["~ gelu → silu  ×3  in layers.0 … layers.2"]),
    "nnx deeper": commit("nnx", ("WIDTH = 3,", "WIDTH = 4,"), says=["+ Layer", "layers.3", "3 → 4", "2.75k weights"]),
    "nnx shallower": commit("nnx", ("WIDTH = 3,", "WIDTH = 2,"), says=["- Layer", "layers.2", "3 → 2"]),
    "nnx wider": commit("nnx", ("= 3, 16", "= 3, 32"), says=["16 → 32"]),
    "nnx dropout": commit("nnx", ("narrow(hidden)", "narrow(self.noise(hidden, rngs=key))"), says=["+ Dropout", "×3"]),
    "nnx post-norm": commit(
        "nnx",
        ("x + self.mixer(self.first_norm(x))", "self.first_norm(x + self.mixer(x))"),
        says=["> first_norm now follows", "×3"],
    ),
    "nnx post-norm twice": commit(
        "nnx",
        ("x + self.mixer(self.first_norm(x))", "self.first_norm(x + self.mixer(x))"),
        ("self.second_norm(x)", "x"),
        ("return x + self.narrow(hidden)", "return self.second_norm(x + self.narrow(hidden))"),
        most=2,
        says=["> first_norm now follows", "> second_norm now follows"],
    ),
    "nnx remat": commit(
        "nnx", ("layer(x, key)", "nnx.remat(Layer.__call__)(layer, x, key)"), says=["+ checkpoint around Layer  ×3"]
    ),
    "nnx clipping": commit(
        "nnx",
        ("optax.adamw(1e-3)", "optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))"),
        most=2,
        says=["+ clip_by_global_norm"],
    ),
    "nnx rename": commit("nnx", ("widen", "fc1"), ("narrow", "fc2"), says=["renamed", "widen → fc1", "narrow → fc2"]),
    "nnx donation": commit("nnx", ("@nnx.jit", "@nnx.jit(donate_argnums=0)"), says=["donat", "tagger"]),
    "nnx rms norm": commit("nnx", ("LayerNorm", "RMSNorm"), most=2, says=["~ LayerNorm → RMSNorm"]),
    "nnx no bias": commit("nnx", ("WIDTH, 48,", "WIDTH, 48, use_bias=False,"), says=["bias", "×3", "widen"]),
    "nnx learning rate": commit("nnx", ("1e-3", "5e-4"), says=["0.001 → -0.0005"]),
    "nnx batch": commit("nnx", ("(4, 10)", "(12, 10)"), says=["words", "4 → 12"]),
    "linen activation": commit("linen", ("nn.relu", "nn.gelu"), says=["~ relu → gelu  ×3"]),
    "linen deeper": commit("linen", ("range(3)", "range(5)"), says=["+ Residual", "×2", "3 → 5"]),
    "linen pooling": commit("linen", ("avg_pool", "max_pool"), says=["~ avg_pool → max_pool"]),
    "linen kernel": commit("linen", ("(5, 5)", "(7, 7)"), says=["stem", "5 → 7"]),
    "linen first conv": commit(
        "linen",
        ("y = nn.Conv(12, (3, 3))(x)", "y = nn.Conv(12, (3, 3))(nn.Conv(12, (1, 1))(x))"),
        says=["+ Conv", "×3"],
    ),
    "linen optimiser": commit("linen", ("sgd(0.1, momentum=0.9)", "adam(0.1)"), most=2, says=["scale_by_adam"]),
    "linen smoothing": commit(
        "linen",
        ("jax.nn.one_hot(labels, 10)", "optax.smooth_labels(jax.nn.one_hot(labels, 10), 0.1)"),
        says=["+ smooth_labels"],
    ),
    "linen remat": commit(
        "linen", ("Residual()(x)", "nn.remat(Residual)()(x)"), most=2, says=["+ checkpoint around Residual"]
    ),
    "linen no skip": commit("linen", ("return x + y", "return y"), says=["- add", "×3"]),
    "equinox activation": commit("equinox", ("jnp.tanh", "jax.nn.relu"), says=["~ tanh → relu  ×4"]),
    "equinox shallower": commit("equinox", ("range(4)", "range(3)"), says=["- Gated", "stack.3"]),
    "equinox loss": commit(
        "equinox", ("(jax.vmap(model)(x) - y) ** 2", "jnp.abs(jax.vmap(model)(x) - y)"), says=["abs"]
    ),
    "equinox scaled": commit("equinox", ("x + self.out", "x + 0.5 * self.out"), says=["+ mul", "×4"]),
    "equinox hidden": commit("equinox", ("56", "64"), says=["56 → 64"]),
    "equinox decay": commit("equinox", ("adam(", "adamw("), most=2, says=["+ add_decayed_weights"]),
    "plain deeper": commit("plain", ("depth = 5", "depth = 6"), says=["5 → 6"]),
    "plain epsilon": commit("plain", ("1e-6", "1e-5"), says=["normalise"]),
    "plain mask": commit(
        "plain", ("softmax(scores)", "softmax(jnp.where(jnp.tri(12, dtype=bool), scores, -1e9))"), says=["attend"]
    ),
    "plain remat": commit("plain", ("scan(layer,", "scan(jax.checkpoint(layer),"), says=["+ checkpoint around layer"]),
    "plain half": commit("plain", ("jnp.float32", "jnp.bfloat16"), says=["f32 → bf16"]),
    "torch activation": commit("torch", ("ReLU", "GELU"), says=["~ ReLU → GELU", "×3"]),
    "torch deeper": commit("torch", ("range(3)", "range(4)"), says=["+ Stage", "stages.3", "3 → 4"]),
    "torch norm": commit("torch", ("BatchNorm2d(8)", "GroupNorm(2, 8)"), says=["~ BatchNorm2d → GroupNorm", "×3"]),
    "torch order": commit(
        "torch", ("self.act(self.norm(self.conv(x)))", "self.conv(self.act(self.norm(x)))"), says=["> conv now follows"]
    ),
    "torch no bias": commit("torch", ("padding=1", "padding=1, bias=False"), says=["- bias  24 weights  ×3"]),
    "torch classes": commit("torch", ("8, 10", "8, 100"), says=["fc", "10 → 100"]),
}
