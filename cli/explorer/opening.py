"""Start the app on a terminal, and the prompt anywhere else."""

import os
import sys

from graphtool.cli.explorer.commands import Session
from graphtool.commands.targets import Target


def open_explorer(session: Session, target: Target, browser: str | None = None, is_plain: bool = False) -> None:
    if is_plain or not (sys.stdin.isatty() and sys.stdout.isatty()):
        from graphtool.cli.explorer.prompt import run_prompt

        run_prompt(session, browser)
        return
    # Textual waits for the next frame several times for one key. It reads this when it is imported.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from graphtool.cli.explorer.app import Explorer

    Explorer(session, target, browser).run()
