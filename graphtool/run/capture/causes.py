"""Say why a function was compiled again, by holding the call against the nearest earlier one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from graphtool.errors import count

if TYPE_CHECKING:
    from graphtool.exporters.jax.watching.facts import Fact

_SHOWN = 3
_MOST_COMPARED = 20
_FIRST_STEP = re.compile(r"[^.\[ ]*")
_UNKNOWN = "nothing that graphtool can see has changed; JAX's caches may have been cleared"
UNSEEN = "the cause is not known, since graphtool could not see {}"


class Circumstances(NamedTuple):
    """None stands for what could not be seen."""

    function: "Fact | None"
    arguments: Mapping[str, "Fact"] | None
    inputs: Mapping[str, "Fact"]
    """The arrays among the arguments, as the program has them."""
    placements: Mapping[str, "Fact"]
    devices: Sequence[str] | None
    settings: Mapping[str, str] | None


class _Differences(NamedTuple):
    """The surest causes first."""

    called_with: list[str]
    placements: list[str]
    devices: list[str]
    settings: list[str]


def reason_for(new: Circumstances, earlier: Sequence[Circumstances]) -> str:
    # The latest wins a tie.
    candidates = [_differences(old, new) for old in (*reversed(earlier[-_MOST_COMPARED:]), earlier[0])]
    nearest = min(candidates, key=lambda each: tuple(map(len, each)))
    # A setting may bear on nothing, so it is named only where nothing else is to blame.
    causes = nearest.called_with + (nearest.placements or nearest.devices) or nearest.settings
    more = [f"and {len(causes) - _SHOWN:,} more"] if len(causes) > _SHOWN else []
    if causes:
        return "; ".join([*causes[:_SHOWN], *more])
    unseen = dict.fromkeys(what for each in (new, *earlier) for what in _unseen_in(each))
    return UNSEEN.format(" or ".join(unseen)) if unseen else _UNKNOWN


def _unseen_in(circumstances: Circumstances) -> list[str]:
    parts = {
        "its static arguments": circumstances.arguments,
        "its devices": circumstances.devices,
        "JAX's settings": circumstances.settings,
    }
    return [what for what, part in parts.items() if part is None]


def _differences(old: Circumstances, new: Circumstances) -> _Differences:
    if old.arguments is None or new.arguments is None:
        called_with = list(_of_arguments(old.inputs, new.inputs))
    else:
        called_with = list(_of_arguments(old.arguments, new.arguments))
    if old.function and new.function and old.function != new.function:
        kind = "lambda" if new.function.text == "<lambda>" else "function"
        called_with.insert(0, f"a new {kind}, made again since it was last compiled")
    placements = [
        f"{name}: {before.text} → {fact.text}{_if_alike(before, fact, 'another sharding')}"
        for name, fact in new.placements.items()
        if (before := old.placements.get(name, fact)) != fact
    ]
    devices, settings = [], []
    if old.devices and new.devices and old.devices != new.devices:
        devices = [f"the device: {_devices(old.devices)} → {_devices(new.devices)}"]
    if old.settings and new.settings:
        settings = [
            f"{key}: {old.settings[key]} → {value}"
            for key, value in new.settings.items()
            if old.settings.get(key, value) != value
        ]
    return _Differences(called_with, placements, devices, settings)


def _if_alike(old: "Fact", new: "Fact", words: str) -> str:
    return f" ({words})" if old.text == new.text else ""


def _devices(devices: Sequence[str]) -> str:
    return ", ".join(devices) if len(devices) <= _SHOWN else count(len(devices), "device")


def _of_arguments(old: Mapping[str, "Fact"], new: Mapping[str, "Fact"]) -> Iterator[str]:
    """A container's own fact has a space after its path. It speaks only where nothing in it does."""
    changes: dict[str, str] = {}
    replaced, unexplained = set[str](), set[str]()
    for path in dict.fromkeys([*new, *old]):
        name, before, after = path.rstrip(), old.get(path), new.get(path)
        # A leaf may have become a container, or the reverse.
        other = f"{name} " if path == name else name
        before = before or (old.get(other) if other not in new else None)
        after = after or (new.get(other) if other not in old else None)
        if not (before and after):
            changes[name] = "it is new" if after else "it is gone"
            replaced.add(name)
        elif before != after and name not in changes:
            changes[name] = _change(before, after, is_container=path != name)
            (unexplained if before.text == after.text else replaced).add(name)
    told = {outer for name in changes for outer in _holders(name)}
    for name, change in changes.items():
        if replaced.isdisjoint(_holders(name)) and not (name in unexplained and name in told):
            yield f"{name}: {change}"


def _change(old: "Fact", new: "Fact", is_container: bool) -> str:
    if old.text != new.text:
        return f"{old.text} → {new.text}"
    if is_container:
        return f"a static part of {new.text} has changed"
    return f"a new {'lambda' if new.text == '<lambda>' else new.text}, which does not equal the last"


def _holders(path: str) -> list[str]:
    return [path[: mark.start()] for mark in re.finditer(r"[.\[]", path)]


def signature_of(arguments: Mapping[str, "Fact"]) -> str:
    """An argument that is a tree of several arrays is counted."""
    trees: dict[str, list[str]] = {}
    for path, fact in arguments.items():
        if not fact.is_default:
            trees.setdefault(_FIRST_STEP.findall(path)[0], []).append(path)
    parts = []
    for name, paths in trees.items():
        arrays = [path for path in paths if arguments[path].is_array]
        if len(arrays) > 2:
            parts.append(f"{name}: {count(len(arrays), 'array')}")
        elif arrays:
            parts += [f"{path}: {arguments[path].text}" for path in arrays]
        else:
            parts.append(f"{name}={arguments[paths[-1]].text}")
    return f"({', '.join(parts)})"
