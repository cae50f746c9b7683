"""Replace attributes of classes and modules for as long as any converted call, in any thread, needs that."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import Any


class Hooks:
    def __init__(self, replacements: Mapping[tuple[Any, str], Any]) -> None:
        self._replacements = replacements
        self.originals: dict[tuple[Any, str], Any] = {}
        """None where the class has no such attribute of its own."""
        self._lock = threading.Lock()
        self._calls = 0

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with self._lock:
            self._calls += 1
            if self._calls == 1:
                self.originals = {(owner, name): vars(owner).get(name) for owner, name in self._replacements}
                _set(self._replacements)
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    _set(self.originals)


def _set(attributes: Mapping[tuple[Any, str], Any]) -> None:
    for (owner, name), value in attributes.items():
        if value is None:
            delattr(owner, name)
        else:
            setattr(owner, name, value)
