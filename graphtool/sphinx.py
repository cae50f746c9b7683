"""The `graphtool` directive: a picture that is drawn from the code whenever the docs are built."""

import hashlib
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from graphtool.commands.options import declared, settings
from graphtool.commands.rendering import Renderer
from graphtool.commands.targets import resolve
from graphtool.errors import GraphtoolError
from graphtool.support import saving

# Sphinx takes the first for HTML and the second for LaTeX.
_FORMATS = ("svg", "pdf")
_IMAGE_OPTIONS = ("alt", "width", "align")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in directives.unchanged_required(text).splitlines()]


def _reader(option: declared.Option) -> Callable[[str], Any]:
    """A repeated option has a line for each value."""
    if option.type.word is bool:
        return lambda _: True
    if option.type.words != 1:
        return shlex.split if option.type.words else _lines
    return directives.unchanged_required if option.type.word is str else option.type.word


class GraphtoolDirective(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True
    has_content = True
    option_spec: ClassVar[dict[str, Callable[[str], Any]]] = {
        **{each.key: _reader(each) for each in (*declared.TARGET, *declared.PICTURE)},
        "alt": directives.unchanged,
        "width": directives.length_or_percentage_or_unitless,
        "align": lambda text: directives.choice(text, ("left", "center", "right")),
    }

    def run(self) -> list[nodes.Node]:
        # A trace can depend on any file, so no list of them would tell Sphinx when to read this page again.
        self.env.note_reread()
        try:
            stem = self._draw()
        except GraphtoolError as error:
            raise self.error(f"graphtool: {error}") from None
        uri = Path(os.path.relpath(f"{stem}.*", self.env.srcdir)).as_posix()
        shown = {"alt": f"The graph of {self.arguments[0]}"} | {
            key: self.options[key] for key in _IMAGE_OPTIONS if key in self.options
        }
        image = nodes.image(uri=f"/{uri}", **shown)
        self.set_source_info(image)
        if not self.content:
            return [image]
        caption, messages = self.state.inline_text("\n".join(self.content), self.lineno)
        return [nodes.figure("", image, nodes.caption("", "", *caption)), *messages]

    def _draw(self) -> Path:
        chosen = {declared.name_of(key): value for key, value in self.options.items() if key not in _IMAGE_OPTIONS}
        target, merged = resolve(self.arguments[0], chosen, self.config.graphtool_root)
        # conf.py usually puts the project on the path, for autodoc.
        target = target.with_imports(search_path=tuple(map(os.path.abspath, sys.path)))
        with Renderer(_FORMATS, settings.render_options(merged)) as renderer:
            rendered = renderer.render(target.read())
        stem = Path(self.env.doctreedir, "graphtool", f"graphtool-{hashlib.sha256(rendered['svg']).hexdigest()[:16]}")
        saving.save({f"{stem}.{each}": rendered[each] for each in _FORMATS})
        return stem


def _resolve_root(app: Sphinx, configuration: Any) -> None:
    configuration.graphtool_root = os.path.join(app.confdir, configuration.graphtool_root)


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_config_value("graphtool_root", ".", "env", types=[str])
    app.connect("config-inited", _resolve_root)
    app.add_directive("graphtool", GraphtoolDirective)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
