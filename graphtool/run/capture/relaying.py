"""Pass the signals that the command gets on to the script, which must get each exactly once.

A terminal or a scheduler signals the whole process group, and `kill` only the command. A second interrupt would cut
the script's `finally` short, so an idle process in the group tells the two apart: only the first kind ends it.
"""

import contextlib
import queue
import signal
import subprocess
from collections.abc import Iterator

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# With these a scheduler asks a job to save its state.
_RELAYED = (*_ENDING, signal.SIGUSR1, signal.SIGUSR2)
_POLL_SECONDS = 0.05
_SECONDS_FOR_A_SIGNAL = 0.25


class Relay:
    def __init__(self) -> None:
        self._received: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._bystander = _idle_process()
        self.ending: int | None = None
        """The first signal that asked for an end."""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        # One that is ignored, as under `nohup`, must stay so for the script to inherit that.
        numbers = [each for each in _RELAYED if signal.getsignal(each) != signal.SIG_IGN]
        usual = {each: signal.signal(each, self._receive) for each in numbers}
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
            self._bystander.kill()
            self._bystander.communicate()

    def _receive(self, number: int, _: object) -> None:
        if self.ending is None and number in _ENDING:
            self.ending = number
        self._received.put(number)

    def wait_for(self, script: "subprocess.Popen[bytes]") -> None:
        while script.poll() is None:
            with contextlib.suppress(queue.Empty):
                self._pass_on(self._received.get(timeout=_POLL_SECONDS), script)

    def _pass_on(self, number: int, script: "subprocess.Popen[bytes]") -> None:
        try:
            self._bystander.wait(_SECONDS_FOR_A_SIGNAL)
        except subprocess.TimeoutExpired:
            script.send_signal(number)
            return
        # `timeout` signals the command and then its group, which is still one signal to the script.
        while not self._received.empty():
            self._received.get()
        self._bystander.communicate()
        self._bystander = _idle_process()


def _idle_process() -> "subprocess.Popen[bytes]":
    """It ends when its input closes, and so with the command."""
    return subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE)
