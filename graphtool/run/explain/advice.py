"""What to do about a finding, in the words of the framework that was traced."""

from typing import NamedTuple

from graphtool.ir import Module


class Advice(NamedTuple):
    printing: str
    drawing: str
    changing: str
    looping: str
    discarding: str
    state: str
    """Its word for an array that can be written to."""
    keeps_weights_in_state: bool = False
    """If so, only reading it is no news, and a read that nothing uses is dead."""


_JAX = Advice(
    printing="Use jax.debug.print to see the values on every call.",
    drawing="Pass a key and draw with jax.random, or pass the numbers as an argument.",
    changing="Return the value and store it outside the function, or keep the state in a jax.new_ref.",
    looping="Use an operation on the whole array, or jax.lax.scan. --autograph converts a loop over an array.",
    discarding="Use the value or delete the statement. Array methods such as x.at[i].set(v) return a new array.",
    state="ref",
)
_TENSORFLOW = Advice(
    printing="Use tf.print to see the values on every call.",
    drawing="Draw with tf.random, or pass the numbers as an argument.",
    changing="Keep the state in a tf.Variable made outside the function, and change it with assign, not with =.",
    looping="Use an operation on the whole tensor, or loop over tf.range, which becomes one While.",
    discarding="Use the value or delete the statement. To change a variable, call its assign.",
    state="variable",
    keeps_weights_in_state=True,
)
_TORCH = Advice(
    printing="Return the values and print them outside the function.",
    drawing="Draw with torch.rand or its like, or pass the numbers as an argument.",
    changing="Return the value and store it outside the function, or keep the state in a registered buffer.",
    looping="Use an operation on the whole tensor.",
    discarding="Use the value or delete the statement. Only methods that end in _ change a tensor in place.",
    state="tensor",
)


def advice_for(module: Module) -> Advice:
    return {"tensorflow": _TENSORFLOW, "torch": _TORCH}.get(module.producer.partition(" ")[0], _JAX)
