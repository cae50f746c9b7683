import sys
from typing import Any

import click

from graphtool.cli.help import Command
from graphtool.cli.options import debug_option, target_argument, target_options, text_or_json_option, with_head_start
from graphtool.cli.printing import has_colour, print_result, progress, text_width
from graphtool.errors import GraphtoolError

_WIDEST = 140


@click.command(cls=Command, short_help="Say, line by line, what became part of the graph.")
@target_argument()
@text_or_json_option
@target_options
@debug_option
@with_head_start
def explain(target: str, format_: str, **chosen: Any) -> None:
    """Show TARGET's source and its helpers', say what each statement became, and point out surprises.

    \b
      graph       made ops that a result or an effect needs
      dead        made only ops that nothing needs
      trace-time  ran while tracing and made no op, so later calls skip it
      not-run     was never reached
    """
    from graphtool.commands.options import settings
    from graphtool.commands.targets import resolve
    from graphtool.renderers.reports.explanation import explanation_json, explanation_text
    from graphtool.run.explain.worker import explain_python

    resolved, _ = resolve(target, chosen)
    if not resolved.is_python:
        problem = f"explain has to run Python code, and {resolved.reference} names no function"
        raise GraphtoolError(problem, "Write module:function or file.py:function. For a saved graph, try `explore`.")
    settings.refuse_unused(chosen, [True])
    lossy = ["simplify"] if chosen["stage"] == "jaxpr" else ["simplify", "stage"]
    settings.refuse(chosen, lossy, "does not apply to explain, which needs the graph as it was traced")
    with progress(f"Tracing {target}"):
        found = explain_python(resolved.reference, resolved.as_traced(), resolved.options.timeout, resolved.folder)
    width = text_width(_WIDEST)
    print_result(
        explanation_json(found) if format_ == "json" else explanation_text(found, width, has_colour(sys.stdout))
    )
