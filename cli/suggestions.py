"""The values that a setting could take here, found without running any of the user's code."""

import ast
from pathlib import Path

from graphtool.commands.options.config import find_config
from graphtool.control_flow.rewriting.names import bound
from graphtool.errors import GraphtoolError
from graphtool.usercode.loading import is_file


def configured_names() -> list[str]:
    try:
        return list(find_config() or ())
    except GraphtoolError:
        return []


def functions_in(place: str) -> list[str]:
    """What a module or a file under the working directory defines, and does not merely import."""
    try:
        tree = ast.parse(Path(place if is_file(place) else place.replace(".", "/") + ".py").read_bytes())
    except (OSError, SyntaxError, ValueError):
        return []
    own = bound(each for each in tree.body if not isinstance(each, (ast.Import, ast.ImportFrom)))
    return sorted(name for name in own if not name.startswith("_"))
