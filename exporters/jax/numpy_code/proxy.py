"""Stand in for NumPy: call `jax.numpy` where an argument is JAX's, and NumPy itself everywhere else.

So `np.prod(x.shape)` stays a number, which it would not with `jnp` in the place of `np`.
"""

import builtins
import contextlib
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.exporters.jax.standins import StandIns
from graphtool.support.patching import wrapped
from graphtool.usercode.frames import FrameMaker

_MODULES = {np: jnp, np.linalg: jnp.linalg, np.fft: jnp.fft}


def _call(own: Any, traced: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = tuple(map(_real, args)), {key: _real(value) for key, value in kwargs.items()}
    if not _holds_jax_array([args, kwargs]):
        return own(*args, **kwargs)
    if traced is None:
        raise NotImplementedError(f"JAX has no counterpart of {name}, so it cannot take a traced value")
    try:
        return traced(*args, **kwargs)
    except TypeError as error:
        if "requires ndarray" not in str(error):
            raise
    # NumPy takes a list for an array, and JAX does not.
    return traced(*(jnp.asarray(each) if isinstance(each, (list, tuple)) else each for each in args), **kwargs)


def _holds_jax_array(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return any(map(_holds_jax_array, value.values() if isinstance(value, dict) else value))
    return isinstance(value, jax.Array)


def _real(value: Any) -> Any:
    return value.real_one if isinstance(value, (_ProxyFunction, _ProxyType)) else value


class _ProxyFunction:
    def __init__(self, own: Any, traced: Any, name: str) -> None:
        self.real_one, self._traced, self._name = own, traced, name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _call(self.real_one, self._traced, self._name, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """As in `np.add.reduce`."""
        own = getattr(self.real_one, name)
        return _ProxyFunction(own, getattr(self._traced, name, None), f"{self._name}.{name}") if callable(own) else own


class _ProxyType(type):
    """`np.float32` and `np.ndarray`, which are also called and tested for."""

    real_one: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return _call(cls.real_one, getattr(jnp, cls.__name__, None), f"np.{cls.__name__}", *args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.real_one) or (cls.real_one is np.ndarray and isinstance(value, jax.Array))

    def __eq__(cls, other: object) -> bool:
        return bool(cls.real_one == _real(other))

    def __hash__(cls) -> int:
        return hash(cls.real_one)


def _member(module: ModuleType, name: str) -> Any:
    own = getattr(module, name)
    if isinstance(own, ModuleType):
        return _module(own) if own in _MODULES else own
    if own is np.ndarray or (isinstance(own, type) and own in np.sctypeDict.values()):
        return _ProxyType(own.__name__, (), {"real_one": own} | ({} if own is np.ndarray else {"dtype": np.dtype(own)}))
    is_function = callable(own) and not isinstance(own, type)
    return (
        _ProxyFunction(own, getattr(_MODULES[module], name, None), f"{module.__name__}.{name}") if is_function else own
    )


@functools.cache
def _module(own: ModuleType) -> ModuleType:
    proxy = ModuleType(own.__name__)
    # `random` is set now, because `explain` looks for draws without running a module's `__getattr__`.
    vars(proxy).update(
        __getattr__=functools.cache(functools.partial(_member, own)), __file__=own.__file__, random=np.random
    )
    return proxy


def in_jax(value: Any) -> Any:
    """For a global of the user's: NumPy, or something imported from it."""
    if isinstance(value, ModuleType):
        return _module(value) if value in _MODULES else value
    name = getattr(value, "__name__", "") if callable(value) else ""
    home = next((module for module in _MODULES if vars(module).get(name) is value), None) if name else None
    return _member(home, name) if home else value


def _imports_replaced(frames: FrameMaker) -> contextlib.AbstractContextManager[None]:
    """For an `import numpy` inside a function."""

    def importing(
        plain: Any, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = plain(name, globals, locals, fromlist, level)
        is_in_function = globals and locals is not globals and module in _MODULES
        return in_jax(module) if is_in_function and frames.is_users(globals.get("__file__") or "<string>") else module

    return wrapped(builtins, "__import__", importing)


def on_jax(function: Callable[..., Any], frames: FrameMaker) -> Callable[..., Any]:
    stand_ins = StandIns(function, frames, in_jax)

    def traced(*args: Any, **kwargs: Any) -> Any:
        with stand_ins.in_place(), _imports_replaced(frames):
            return stand_ins.function(*args, **kwargs)

    return functools.update_wrapper(traced, function, updated=())
