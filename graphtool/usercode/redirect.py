"""Import a checkout's modules from a copy of another revision, however Python would have found them."""

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from graphtool.errors import GraphtoolError
from graphtool.usercode.copy_on_write import protect_checkout
from graphtool.usercode.frames import is_installed
from graphtool.usercode.trace_options import Redirect


class RedirectingFinder:
    """An editable install may be a path entry, a finder or a tree of links, so this checks what the others find."""

    def __init__(self, redirect: Redirect) -> None:
        self._redirect = redirect

    def install(self) -> None:
        sys.path[:] = [self._moved(entry) or entry for entry in sys.path]
        sys.meta_path.insert(0, self)
        protect_checkout(self._redirect)

    def require_copied(self, module: ModuleType) -> None:
        file = os.path.realpath(getattr(module, "__file__", None) or os.sep)
        if is_installed(file) or not self._redirect.is_of_the_revision(file):
            raise GraphtoolError(
                f"{module.__name__} is not imported from the repository, so both sides would be the same code",
                "Install it with `pip install -e`, or name its file, as in src/model.py:function.",
            )

    def _moved(self, path: str) -> str | None:
        path = os.path.realpath(path)
        checkout = self._redirect.checkout
        # The checkout may hold the virtual environment, or even Python itself.
        is_pythons = any(
            path.startswith(each + os.sep) and each.startswith(checkout + os.sep)
            for each in (sys.prefix, sys.base_prefix)
        )
        is_ours = (path + os.sep).startswith(checkout + os.sep) and not (path + os.sep).startswith(
            self._redirect.copy + os.sep
        )
        if not is_ours or is_pythons or is_installed(path + os.sep):
            return None
        return self._redirect.copy + path.removeprefix(checkout)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # A namespace package has no file of its own, only folders.
        path = path and [self._moved(entry) or entry for entry in path]
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not spec or not spec.has_location or not spec.origin or name.partition(".")[0] == "graphtool":
            return spec
        moved = self._moved(spec.origin)
        if moved is None:
            return spec
        # A module may have become a package since, or the reverse.
        stem = os.path.dirname(moved) if os.path.basename(moved) == "__init__.py" else moved.removesuffix(".py")
        for candidate in (moved, os.path.join(stem, "__init__.py"), f"{stem}.py"):
            if os.path.isfile(candidate):
                return importlib.util.spec_from_file_location(name, candidate)
        raise ModuleNotFoundError(f"No module named '{name}'", name=name)
