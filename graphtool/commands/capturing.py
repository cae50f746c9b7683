"""Run a script under `capture`, and collect what it compiled however it ends."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from graphtool.commands import captured_script
from graphtool.commands.captured_script import CaptureRequest
from graphtool.errors import GraphtoolError, GraphtoolWarning, did_you_mean
from graphtool.exporters.files.captured import INDEX, entries_in
from graphtool.run.capture import children, stopping
from graphtool.run.capture.locking import reserved
from graphtool.run.capture.records import ScriptRun, replayed
from graphtool.run.capture.relaying import Relay
from graphtool.support import saving
from graphtool.support.isolation import NO_CLOUD

# A fork of the script may keep the pipe open, so its end is marked.
_END = "\0\n"
_POLL_SECONDS = 0.05


class Ending(NamedTuple):
    run: ScriptRun
    cause: BaseException | None
    """To be raised once the run has been reported."""


def capture(script: str, is_module: bool, arguments: Sequence[str], folder: str, stop_after: str) -> Ending:
    """The script keeps its standard input and its terminal, and so is no `Worker`."""
    if not is_module and not os.path.isfile(script):
        nearby = [str(each) for each in Path(script).parent.glob("*.py")]
        raise GraphtoolError(f"there is no script {script}", did_you_mean(script, nearby, "Name a module with -m."))
    saving.require_writable([os.path.join(folder, INDEX)])
    with reserved(folder):
        entries_in(folder)
        run, status, ending = _run_script(script, is_module, list(arguments), os.path.abspath(folder), stop_after)
        _end_children(run)
        for program in run.programs:
            if program.file and not os.path.exists(os.path.join(folder, program.file)):
                program.file, program.problem = None, "its file was removed while the script ran"
    if ending:
        return Ending(run, KeyboardInterrupt() if ending == signal.SIGINT else SystemExit(128 + ending))
    failure = _scripts_failure(script, run, status)
    if failure and run.was_stopped:
        # Many scripts answer Ctrl-C with a status or an error of their own.
        if run.failure:
            warnings.warn(f"once it was interrupted, {failure.message}", GraphtoolWarning, stacklevel=1)
        failure = None
    return Ending(run, failure or _our_failure(script, run))


def _run_script(
    script: str, is_module: bool, arguments: list[str], folder: str, stop_after: str
) -> tuple[ScriptRun, int, int | None]:
    """What it reported, its status, and the signal that asked the command to end."""
    (lifeline, held), (heard, told) = os.pipe(), os.pipe()
    request = CaptureRequest(script, is_module, arguments, folder, stop_after, told, lifeline)
    relay, lines = Relay(), list[str]()

    def listen() -> None:
        with open(heard) as events:
            while (line := events.readline()) and not line.endswith(_END):
                lines.append(line)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    with open(lifeline), open(held, "w"), open(told, "w") as events, relay.listening():
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", captured_script.__name__, json.dumps(request)],
            stdout=2,
            env=NO_CLOUD | dict(os.environ),
            pass_fds=[lifeline, told],
        )
        relay.wait_for(process)
        events.write(_END)
    listener.join()
    return replayed(lines), process.returncode, relay.ending


def _end_children(run: ScriptRun) -> None:
    """They have been interrupted. A shell's background job ignores that, and so do all that it starts."""
    deadline = time.monotonic() + stopping.GRACE_SECONDS
    while children.still_running(run.children) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    children.terminate(run.children)


def _scripts_failure(script: str, run: ScriptRun, status: int) -> GraphtoolError | None:
    if run.failure:
        message, _, trace = run.failure
        return GraphtoolError(
            f"{script} failed: {message}", "Add --debug before it for the full trace of calls.", trace
        )
    if status == -signal.SIGINT:
        return GraphtoolError(f"{script} was interrupted")
    if status:
        how = f"exited with status {status}" if status > 0 else f"crashed ({signal.strsignal(-status)})"
        return GraphtoolError(f"{script} {how}")
    return None


def _our_failure(script: str, run: ScriptRun) -> GraphtoolError | None:
    if unsaved := next((each for each in run.programs if not each.file), None):
        return GraphtoolError(f"{unsaved.name} could not be saved: {unsaved.problem}", f"{script} was not affected.")
    if run.missed:
        return GraphtoolError(
            "JAX compiled programs that graphtool could not see",
            f"{script} was not affected. Upgrade graphtool, or install an earlier JAX.",
        )
    return None
