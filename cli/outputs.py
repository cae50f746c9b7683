"""Where a command's results go: to files, to standard output, or both."""

import sys
from collections.abc import Mapping, Sequence

from graphtool.cli.printing import print_result
from graphtool.commands.options.formats import BINARY, DRAWN, format_of
from graphtool.errors import GraphtoolError
from graphtool.support import saving

_STANDARD_OUTPUT = "-"


class Outputs:
    """Refuses, before any long work, what could not be written after it."""

    def __init__(self, paths: Sequence[str], format_: str | None, allowed: Sequence[str]) -> None:
        self.files = {path: format_ or format_of(path, allowed) for path in paths if path != _STANDARD_OUTPUT}
        self._printed = (format_ or "text") if not paths or _STANDARD_OUTPUT in paths else None
        self.formats = [*self.files.values(), *filter(None, [self._printed])]
        self.has_picture = any(each in DRAWN for each in self.formats)
        if self._printed in BINARY and sys.stdout.isatty():
            raise GraphtoolError(f"{format_} is binary, and standard output is a terminal", f"Add -o graph.{format_}.")
        saving.require_writable(self.files)

    def deliver(self, rendered: Mapping[str, bytes], colouring: str, is_graph: bool = False) -> None:
        contents = {path: rendered[format_] for path, format_ in self.files.items()}
        saving.save(contents, self.files if is_graph else {})
        if self._printed:
            print_result(rendered[self._printed], colouring if self._printed == "text" else "")
