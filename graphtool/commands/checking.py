"""Check, or update, the outputs of the configured targets, and hold them to their budgets."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from graphtool.commands.options import settings
from graphtool.commands.options.config import Configured, find_config
from graphtool.commands.options.formats import DRAWN
from graphtool.commands.snapshots import OutputStatus, judge, replacements
from graphtool.commands.targets import Target, configured_target
from graphtool.errors import GraphtoolError, did_you_mean
from graphtool.rules.budgets import Breach, Budget, breaches
from graphtool.support import files_read, saving
from graphtool.support.isolation import in_parallel
from graphtool.support.nesting import room_to_nest

_EXAMPLE = 'Add [tool.graphtool.targets.NAME] to pyproject.toml, with target = "model:f", shape and outputs.'


class Outcome(NamedTuple):
    name: str
    folder: str
    verdicts: Sequence[OutputStatus] = ()
    error: GraphtoolError | None = None
    breaches: Sequence[Breach] = ()
    has_budget: bool = False


def check(names: Sequence[str], update: bool) -> list[Outcome]:
    configured = find_config()
    if not configured:
        raise GraphtoolError("no targets are configured in a graphtool.toml or pyproject.toml here or above", _EXAMPLE)
    for name in names:
        if name not in configured:
            raise GraphtoolError(
                f"no target is named {name}", did_you_mean(name, configured, f"There are {', '.join(configured)}.")
            )
    return in_parallel([partial(_check, configured[name], update) for name in dict.fromkeys(names or configured)])


@room_to_nest()
def _check(configured: Configured, update: bool) -> Outcome:
    """One broken target does not hide what is wrong with the others."""
    try:
        formats = configured.outputs.values()
        target = _untimed(configured_target(configured), configured)
        # The outputs are read too, to judge them, but only what the target reads is an input.
        with files_read.apart() as inputs:
            export = target.for_outputs(formats).read(keep_native="native" in formats)
        options, ignore = settings.render_options(configured.settings), settings.ignored(configured.settings)
        verdicts = [judge(*output, export, options, ignore) for output in configured.outputs.items()]
        if update:
            verdicts = [each._replace(problem="is dated", note="") if each.is_dated else each for each in verdicts]
            # A snapshot may lie among the inputs, as in a dump directory.
            inputs.saved_graphs |= {each.path: configured.outputs[each.path] for each in verdicts if each.comparison}
            saving.save(replacements(verdicts, configured.outputs, export, options), configured.outputs, inputs)
    except GraphtoolError as error:
        return Outcome(configured.name, configured.folder, error=error)
    budget = settings.budget(configured.settings)
    return Outcome(
        configured.name, configured.folder, verdicts, None, list(breaches(export.module, budget)), budget != Budget()
    )


def _untimed(target: Target, configured: Configured) -> Target:
    """No two runs take the same time, so a snapshot holds none."""
    if not target.is_profiled:
        return target
    if configured.settings.get("color_by") == "time" and any(each in DRAWN for each in configured.outputs.values()):
        hint = f"Draw it with `graphtool export {configured.name} -o FILE`, or give a saved profile as the target."
        raise GraphtoolError("a picture of a function's times changes with every run, so it cannot be checked", hint)
    return target.with_options(profile=False)
