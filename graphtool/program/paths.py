"""Give each call its path from the argument.

A module that a transformation has rebuilt, as `nnx.remat` does, and a function have no recorded path. Each lies
where its weights do:

    Block { up reads model.blocks[3].up.kernel }           is blocks.3, and its child blocks.3.up
    attention { reads params.layers[3].attention.query }   is layers.3.attention
    rms_norm { reads params.layers[3].gain }               is layers.3.rms_norm: one array is no module
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from graphtool.program.module_calls import ModuleCall, path_within
from graphtool.program.weights import home_of

_Path = tuple[str, ...]


class Paths:
    def __init__(
        self,
        calls_in: Callable[[ModuleCall], Sequence[ModuleCall]],
        weights: Mapping[ModuleCall, Sequence[str]],
        all_weights: Sequence[str],
    ) -> None:
        """`weights` has the names of those that each call reads."""
        self._calls_in, self._weights = calls_in, weights
        self._all = len({name for names in weights.values() for name in names})
        paths = [_steps([name]) for name in all_weights]
        self._arrays_in = Counter(path[:length] for path in paths for length in range(len(path)))
        self._paths: dict[ModuleCall, str] = {}

    def from_root(self, root: ModuleCall) -> dict[ModuleCall, str]:
        self._give(root, (), None)
        return self._paths

    def _give(self, caller: ModuleCall, outer: _Path, module: _Path | None) -> None:
        """`outer` is where the caller lies, and `module` the nearest module around its calls."""
        calls = self._calls_in(caller)
        homes = {call: self._home_of_function(call, outer) for call in calls if call.is_function}
        tenants = Counter(home for home, _ in {(home, call.kind) for call, home in homes.items()})
        for call in calls:
            if call in homes:
                home = homes[call]
                arrays = len(self._weights[call])
                is_its_own = home != outer and tenants[home] == 1 and arrays >= max(2, self._arrays_in[home])
                self._paths[call] = ".".join(home if is_its_own else (*home, call.kind))
                self._give(call, home, module)
            else:
                path = self._path_of_module(call, outer, module)
                self._paths[call] = ".".join(path)
                self._give(call, path, path)

    def _home(self, call: ModuleCall) -> _Path:
        """The container that holds all its weights."""
        home = _steps(self._weights[call])
        return home[:-1] if len(self._weights[call]) == 1 else home

    def _home_of_function(self, call: ModuleCall, outer: _Path) -> _Path:
        """One that calls modules leaves their paths to them."""
        home = self._home(call)
        return home if home[: len(outer)] == outer and not self._calls_modules(call) else outer

    def _calls_modules(self, call: ModuleCall) -> bool:
        with_weights = (each for each in self._calls_in(call) if self._weights[each])
        return any(not each.is_function or self._calls_modules(each) for each in with_weights)

    def _path_of_module(self, call: ModuleCall, outer: _Path, module: _Path | None) -> _Path:
        assert call.layer
        if call.is_named:
            return path_within(module or (), call.layer)
        names = self._weights[call]
        if module is None and len(names) in (0, self._all) and (names or any(self._named_in(call))):
            return ()
        if not names:
            return (*outer, call.kind)
        home = self._home(call)
        for child in self._named_in(call):
            assert child.layer
            steps, whole = tuple(child.layer.name.split(".")), self._home(child)
            for length in range(len(home), -1, -1):
                if whole[length : length + len(steps)] == steps:
                    return home[:length]
        return home if home != module else (*outer, call.kind)

    def _named_in(self, call: ModuleCall) -> Iterator[ModuleCall]:
        """The modules whose recorded paths start from it."""
        for child in self._calls_in(call):
            if child.is_named:
                yield child
            elif child.is_function:
                yield from self._named_in(child)


def _steps(names: Sequence[str]) -> _Path:
    """Those that the weights share, after the argument."""
    return tuple(part for step in home_of(names)[1:] for part in step.split("."))
