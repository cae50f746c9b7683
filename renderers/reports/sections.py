"""What the sections of `stats` share."""

from collections.abc import Sequence
from typing import Any

from graphtool.ir import Frame
from graphtool.ir.syntax import printable
from graphtool.program.sites import Site
from graphtool.renderers.columns import aligned

ROWS = 8


def section(title: str, rows: Sequence[Sequence[str]], more: int = 0) -> str:
    if not rows:
        return ""
    text = printable(title) + "\n" + aligned([("", *row) for row in rows])
    return f"{text}  and {more:,} more\n" if more > 0 else text


def file_of(line: Frame | None) -> str:
    return f"{line.file.rpartition('/')[2]}:{line.line}" if line else ""


def where(site: Site) -> str:
    return str(site.line or "/".join(site.scope))


def line_json(line: Frame | None) -> dict[str, Any]:
    return {"file": line and line.file, "line": line and line.line}


def site_json(site: Site) -> dict[str, Any]:
    return {"scope": site.scope, **line_json(site.line)}
