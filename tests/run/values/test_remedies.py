"""Each remedy is given for its cause, and for no near miss."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.helpers.values import session_of

X = np.array([0.0, 1.0, 1.0], np.float32)
F16 = jnp.float16


def masked_gradient(function):
    return jax.grad(lambda x: jnp.where(x > 0, function(x), 0).sum())


CASES = {
    "eigh": (jax.grad(lambda x: jnp.linalg.eigh(jnp.diag(x))[1][0, 0]), "Two eigenvalues are equal"),
    "svd": (jax.grad(lambda x: jnp.linalg.svd(jnp.diag(x))[0][0, 0]), "Two singular values are equal"),
    "derivative of sqrt": (masked_gradient(jnp.sqrt), "derivative of a square root"),
    "jitted derivative of sqrt": (masked_gradient(jax.jit(lambda x: jnp.sqrt(x) + jnp.log(x + 1))), "a square root"),
    "derivative of a norm": (jax.grad(lambda x: jnp.linalg.norm(x * 0)), "Write the root out"),
    "derivative of log": (masked_gradient(jnp.log), "derivative of a logarithm"),
    "derivative of a quotient": (masked_gradient(lambda x: 1 / x), "to the divisor"),
    "derivative of a power": (masked_gradient(lambda x: x**0.5), "derivative of a root at 0"),
    "derivative of acos": (jax.grad(lambda x: jnp.arccos(x).sum()), "domain"),
    "derivative of atan2": (jax.grad(lambda x: jnp.arctan2(x, x).sum()), ""),
    "derivative of exp": (masked_gradient(lambda x: jnp.exp(100 - x * 100)), "exponent is too large"),
    "sqrt": (lambda x: jnp.sqrt(x - 1), "operand is negative"),
    "log": (jnp.log, "must be positive"),
    "log1p": (lambda x: jnp.log1p(x - 2), "greater than -1"),
    "division": (lambda x: 1 / x, "to the divisor"),
    "division that overflows": (lambda x: (x + 1e30) / 1e-30, ""),
    "remainder": (lambda x: jax.lax.rem(x, x), ""),
    "mean of nothing": (lambda x: jnp.mean(x, where=x > 5), ""),
    "cosh": (lambda x: jnp.cosh(x * 100), ""),
    "f16": (lambda x: (x.astype(F16) + 300) ** 2, "too large for its type"),
    "a pole in f16": (lambda x: jax.lax.lgamma(x.astype(F16)), ""),
    "singular": (lambda x: jnp.linalg.solve(jnp.diag(x), x + 1), "singular"),
    "a solve that overflows": (lambda x: jnp.linalg.solve(jnp.diag(x + 1) * 1e-20, x + 1e30), ""),
    "masked row": (lambda x: jax.nn.softmax(jnp.where(x > 5, x, -jnp.inf)), "row is masked"),
    "two masks": (lambda x: jnp.where(x > 0, x, -jnp.inf) - jnp.where(x > 0, 1, -jnp.inf), ""),
    "out of bounds": (lambda x: jnp.take(x, jnp.array([7])), "out of bounds"),
}


@pytest.mark.parametrize("name", CASES)
def test_remedy(name):
    function, words = CASES[name]
    origins = session_of(function, X).run().origins
    remedies = {each.remedy for each in origins} - {""}
    assert origins and [words in each for each in remedies] == ([True] if words else []), remedies
