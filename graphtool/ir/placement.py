"""How XLA has spread a program over a mesh of devices."""

from collections.abc import Mapping
from typing import NamedTuple


class Mesh(NamedTuple):
    axes: tuple[tuple[str, int], ...]
    """Each with its size, the major one first."""
    devices: tuple[int, ...] = ()
    """The id of the device at each position. Empty where the ids count up from 0."""


class Sharding(NamedTuple):
    """Of one array."""

    dims: tuple[tuple[str, ...], ...]
    """The axes that split each dimension. One that has no name, as in many dumps, is the empty string."""
    ways: tuple[int, ...] = ()
    """Into how many parts each dimension is split, if that is known."""
    manual: tuple[str, ...] = ()
    """The axes of the `shard_map`s around it. Along these its type is one device's."""
    varying: tuple[str, ...] = ()
    """Those of them along which JAX takes its value to differ."""
    unreduced: tuple[str, ...] = ()
    """Along these each device holds a term of a sum."""


Leaves = tuple[Sharding | None, ...]
"""One for each array of a value. None is not known."""

CallPath = tuple[tuple[str, str], ...]
"""From the entry: each call's op, and the computation that it enters."""


class Rematerialisation(NamedTuple):
    """XLA found no way from one sharding to another but to gather the whole array on every device."""

    type: str
    """Of the whole array."""
    before: Sharding | None
    after: Sharding | None
    line: tuple[str, int] | None = None
    """The file and the line that made the array, or failing that the one that gathers it."""
    label: str = ""
    """XLA's name for it, which for an input is the user's."""
    heir: tuple[str, str] | None = None
    """The computation and the name of an op that was made for the same one."""


class Constraint(NamedTuple):
    """A sharding that the user asked for. The compiled program has no op for it."""

    line: tuple[str, int]
    of_operand: tuple[str, int] | str
    """The file and the line that made the array, or its name if it is an input."""
    axes: tuple[str, ...]
    """Those over which it is to be split."""


class Placement(NamedTuple):
    meshes: tuple[Mesh, ...] = ()
    """Nearly always one. Those of the inputs come first."""
    is_partitioned: bool | None = False
    """Whether the module's types are those of one device. None for one taken between two passes."""
    values: Mapping[str, Mapping[CallPath, Mapping[str, Leaves]]] = {}
    """After propagation, by computation, call and name. A body that two calls share may be sharded in two ways."""
    results: tuple[tuple[str, Sharding | None], ...] = ()
    """The whole type of each array that the entry returns, and its sharding."""
    rematerialisations: tuple[Rematerialisation, ...] = ()
    constraints: tuple[Constraint, ...] = ()
