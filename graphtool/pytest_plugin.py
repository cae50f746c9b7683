"""The `graph_snapshot` fixture. pytest loads this on every run, so the rest is imported only on use."""

import os
import re
import shlex
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import pytest

_MAX_NAME = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("graphtool").addoption(
        "--graphtool-update", action="store_true", help="write the graph snapshots that are missing or stale"
    )


@pytest.fixture
def graph_snapshot(request: pytest.FixtureRequest) -> Callable[..., None]:
    """graph_snapshot(fn, *args, name=None, ignore=(), **options) fails if the graph is not the one stored."""
    from graphtool import api
    from graphtool.commands import snapshots
    from graphtool.commands.options import settings
    from graphtool.commands.options.settings import RenderOptions
    from graphtool.compare.report.summary import DiffReport
    from graphtool.exporters.export import Export
    from graphtool.renderers.reports.comparison import report_text
    from graphtool.support import saving

    folder = request.path.parent / "__graphs__" / request.path.stem
    test_id = str(request.node.nodeid).partition("::")[2]
    used: Counter[str] = Counter()

    def compare(subject: Any, /, *args: Any, name: str = "", ignore: Any = (), **options: Any) -> None:
        __tracebackhide__ = True
        graph = subject if isinstance(subject, api.Graph) else api.trace(subject, *args, **options)
        used[name] += 1
        stem = ".".join(filter(None, [test_id.replace("::", "."), name, str(used[name]) if used[name] > 1 else ""]))
        path, export = str(folder / f"{_file_name(stem)}.graph"), Export(api.module_of(graph))
        ignored = settings.ignored({"ignore": ignore})
        verdict = snapshots.judge(path, "text", export, RenderOptions(), ignored)
        if request.config.getoption("graphtool_update"):
            saving.save(snapshots.replacements([verdict], {path: "text"}, export, RenderOptions()))
        elif verdict.problem:
            report = report_text(DiffReport(verdict.comparison)) if verdict.comparison else ""
            accepting = shlex.join(["pytest", "--graphtool-update", f"{os.path.relpath(request.path)}::{test_id}"])
            pytest.fail(f"{path} {verdict.problem}\n{report}To accept: {accepting}", pytrace=False)

    return compare


def _file_name(stem: str) -> str:
    """A parameter's id may hold anything. Two that read the same once made safe still get two files."""
    safe = re.sub(r"[^\w.\-\[\]]", "_", stem)[:_MAX_NAME]
    return safe if safe == stem else f"{safe}-{zlib.crc32(stem.encode(errors='replace')):08x}"
