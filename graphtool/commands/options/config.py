"""Read the targets in `graphtool.toml` or `pyproject.toml`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from graphtool.commands.options import declared, settings
from graphtool.commands.options.formats import FORMATS, format_of, stage_for
from graphtool.errors import GraphtoolError, did_you_mean, require_one_of
from graphtool.exporters.files.content import decode

_OPTIONS = (
    declared.PYTHONPATH,
    declared.OUTPUTS,
    declared.SOURCE,
    declared.IGNORE,
    *declared.TARGET,
    *declared.PICTURE,
    *declared.BUDGET,
)
_KEYS = ("target", "format", *declared.names_of(_OPTIONS))


class Configured(NamedTuple):
    name: str
    folder: str
    settings: dict[str, Any]
    outputs: dict[str, str]
    """Each path, relative to the working directory, with its format."""


def find_config(start: str = ".") -> dict[str, Configured] | None:
    """From the nearest file that has a configuration, in `start` or above it."""
    folder = Path(os.path.abspath(start))
    for path in (each / name for each in (folder, *folder.parents) for name in ("graphtool.toml", "pyproject.toml")):
        if path.is_file() and (table := _table(path)) is not None:
            try:
                return _targets(table, str(path.parent))
            except GraphtoolError as error:
                raise GraphtoolError(f"{os.path.relpath(path)}: {error.message}", error.hint) from None
    return None


def _table(path: Path) -> Any:
    import tomllib

    try:
        text = decode(path.read_bytes())
        if path.name == "graphtool.toml":
            return tomllib.loads(text)
        # Another tool's broken file is no concern of ours.
        tools = tomllib.loads(text).get("tool", {}) if "graphtool" in text else {}
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise GraphtoolError(f"{os.path.relpath(path)}: {error}") from None
    return tools.get("graphtool") if isinstance(tools, dict) else None


def _require_table(value: Any, what: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise GraphtoolError(f"{what} must be a table")
    known = [declared.key_of(key) for key in keys or value]
    if keys:
        for key in value:
            if key not in known:
                raise GraphtoolError(
                    f"unknown key '{key}' in {what}", did_you_mean(key, known, f"The keys are {', '.join(known)}.")
                )
    return value


def _targets(table: Any, folder: str) -> dict[str, Configured]:
    named = _require_table(_require_table(table, "the configuration", ("targets",)).get("targets", {}), "targets")
    targets, writers = {}, dict[str, str]()
    for name, each in named.items():
        own = {declared.name_of(key): value for key, value in _require_table(each, f"targets.{name}", _KEYS).items()}
        try:
            targets[name] = _target(name, own, folder)
        except GraphtoolError as error:
            raise GraphtoolError(f"targets.{name}: {error.message.replace('--', '')}", error.hint) from None
        for output in targets[name].outputs:
            if writers.setdefault(output, name) != name:
                raise GraphtoolError(f"targets {writers[output]} and {name} both write {output}")
    return targets


def _target(name: str, own: dict[str, Any], folder: str) -> Configured:
    if not own.get("target") or not isinstance(own["target"], str):
        raise GraphtoolError("it needs a target", 'Add a line such as target = "model:predict".')
    if "format" in own:
        require_one_of("format", own["format"], FORMATS)
    paths = [os.path.relpath(os.path.join(folder, path)) for path in declared.OUTPUTS.checked(own.get("outputs", ()))]
    outputs = {path: own.get("format") or format_of(path) for path in paths}
    # Check every value now, so that a mistake shows before anything is traced.
    settings.fields(own, _OPTIONS)
    settings.render_options(own)
    stage = own.get("stage") or ("optimized" if any(map(own.get, ("pass_", "chip", "profile"))) else None)
    own["stage"] = stage_for([path for path in paths if outputs[path] == "native"], stage)
    return Configured(name, folder, own, outputs)
