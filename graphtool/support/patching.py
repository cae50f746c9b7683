"""Put a function of ours in the place of a foreign one."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any


def patch(owner: Any, name: str, replacement: Any) -> Callable[[], None]:
    """Returns what puts the original back."""
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    return lambda: setattr(owner, name, original)


@contextlib.contextmanager
def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """`wrapper` is given the function that it stands in for, and then the call's arguments."""
    original = getattr(owner, name)
    restore = patch(owner, name, lambda *arguments, **named: wrapper(original, *arguments, **named))
    try:
        yield
    finally:
        restore()
