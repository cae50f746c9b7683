"""The `python` format: a simplified jaxpr as a module that a person can read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphtool.exporters.jax.traced_call import TracedCall


def write_python(call: "TracedCall", platform: str) -> str:
    """JAX is imported only when this is called, since the command itself has no need of it."""
    from graphtool.renderers.python.module import python_module

    with call.as_traced():
        return python_module(call.traced, call.function, call.name, call.arguments, call.options, platform, call.frames)
