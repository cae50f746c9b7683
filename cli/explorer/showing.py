"""Write a picture of a selection, and open it."""

import os
import shlex
import subprocess
import tempfile
import webbrowser
from pathlib import Path

from graphtool.commands.options.formats import DRAWN, format_of
from graphtool.commands.options.settings import RenderOptions
from graphtool.commands.rendering import Renderer
from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Export
from graphtool.support import saving
from graphtool.views.model import ViewOptions


def save_picture(export: Export, view: ViewOptions, path: str) -> None:
    format_ = format_of(path, DRAWN)
    with Renderer([format_], RenderOptions(view)) as renderer:
        saving.save({path: renderer.render(export)[format_]})


def open_picture(export: Export, view: ViewOptions, browser: str | None) -> str:
    """Returns what to tell the user. The file stays, since the browser may read it after we have ended."""
    path = os.path.join(tempfile.mkdtemp(prefix="graphtool-"), "view.svg")
    save_picture(export, view, path)
    if browser:
        try:
            quiet = subprocess.DEVNULL
            subprocess.Popen(
                [*shlex.split(browser), path], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise GraphtoolError(f"cannot run {browser}: {error}", f"The picture is {path}") from None
    # With no display, Python would start a text browser on top of us.
    elif not _has_display() or not webbrowser.open(Path(path).as_uri()):
        return f"Wrote {path}"
    return f"Opened {path}"


def _has_display() -> bool:
    return (
        os.name != "posix"
        or os.uname().sysname == "Darwin"
        or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    )
