"""What a worker does on the command's request. It keeps one target ready from one request to the next."""

from typing import Any

from graphtool.exporters.options import ExportOptions
from graphtool.exporters.python import target
from graphtool.usercode import loading

_lineup: Any = None


def dispatch_synchronously() -> None:
    from graphtool.run.bench.engines import lineup

    lineup.dispatch_synchronously()


def open_target(reference: str, options: ExportOptions) -> None:
    global _lineup
    with target.imported(reference, options, target.Imports()) as (function, inputs, frames):
        # Only now, since the user's module may set JAX's environment variables.
        from graphtool.run.bench.engines.lineup import Lineup

        name = loading.split_reference(reference)[1]
        _lineup = Lineup(function, name, inputs, options.trace, options.stage.hardware, frames)


def ask(method: str, *arguments: object) -> Any:
    return getattr(_lineup, method)(*arguments)
