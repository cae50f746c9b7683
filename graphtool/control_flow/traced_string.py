"""A string that depends on a traced value."""

from typing import Any, NoReturn

import jax
import jax.numpy as jnp

from graphtool.control_flow.arithmetic import stand_for
from graphtool.control_flow.possible_values import FLAG


@jax.tree_util.register_pytree_with_keys_class
class TracedString:
    """The graph computes which of the `options` it is. Once that is known, as on leaving a jit, it is the string."""

    def __init__(self, index: Any, options: tuple[str, ...]) -> None:
        self.index = index
        self.options = options

    def tree_flatten_with_keys(self) -> tuple[list[tuple[str, Any]], tuple[str, ...]]:
        # The key ends up in the output's name, where a reader learns what each number means.
        return [(f".index_in{self.options!r}", self.index)], self.options

    def tree_flatten(self) -> tuple[list[Any], tuple[str, ...]]:
        return [self.index], self.options

    @classmethod
    def tree_unflatten(cls, options: tuple[str, ...], children: Any) -> "TracedString | str":
        (index,) = children
        is_known = isinstance(index, jax.Array) and not isinstance(index, jax.core.Tracer) and not index.ndim
        return options[int(index)] if is_known else cls(index, options)

    def look_up(self, answers: list[Any]) -> Any:
        """`answers` has one for each option."""
        return jnp.asarray(answers)[self.index]

    def __eq__(self, other: object) -> Any:
        if isinstance(other, TracedString):
            return stand_for(other.look_up([self == option for option in other.options]), FLAG)
        return stand_for(self.look_up([option == other for option in self.options]), FLAG)

    def __ne__(self, other: object) -> Any:
        return stand_for(jnp.invert(self == other), FLAG)

    def __repr__(self) -> str:
        return f"<one of {', '.join(map(repr, self.options))}>"

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"which string {self!r} is depends on a traced value, so it can only be compared or returned")

    def __getattr__(self, name: str) -> Any:
        if hasattr(str, name) and not name.startswith("_"):
            self._refuse()
        raise AttributeError(name)

    __bool__ = __hash__ = __len__ = __add__ = __radd__ = _refuse
