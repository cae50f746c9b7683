"""The `python` format: a simplified jaxpr as a module that a person can read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphtool.exporters.jax.export import TracedCall


def write_python(call: "TracedCall") -> str:
    """The command hands this to the worker that traces, so JAX is imported only when it is called."""
    from graphtool.renderers.python.module import python_module

    with call.as_traced():
        return python_module(call.traced, call.function, call.name, call.arguments, call.options, call.frames)
