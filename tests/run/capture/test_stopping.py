"""`--stop-after` ends a script as Ctrl-C would, and loses nothing that Ctrl-C would have kept."""

import textwrap
from pathlib import Path

import psutil
import pytest

from graphtool.run.capture import stopping
from tests.helpers.commands import run
from tests.helpers.support import write

HEADER = """
import atexit, multiprocessing, os, signal, subprocess, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import jax
import graphtool.run.capture.stopping
graphtool.run.capture.stopping.GRACE_SECONDS = 1

@jax.jit
def step(x):
    return x * 2

log = open("log", "w")
def say(word):
    log.write(word + " ")
atexit.register(say, "atexit")
"""


def stopped(source):
    """What the script said, through a buffer that it never flushes."""
    write("script.py", source, header=HEADER)
    done = run("capture", "--stop-after", "step", "script.py")
    assert done.stdout.count("step.json") == 1
    return Path("log").read_text().split(), done.stderr


def test_a_script_is_unwound(folder):
    source = """
    sys.excepthook = lambda kind, *_: say(kind.__name__)
    with open("results", "w") as results:
        results.write("kept")
        try:
            step(1.0)
        except Exception:
            say("caught")
        finally:
            say("finally")
    say("went on")
    """
    assert stopped(source) == (["finally", "KeyboardInterrupt", "atexit"], "")
    assert Path("results").read_text() == "kept"


SCRIPTS = {
    "tries again": (
        """
        try:
            while True:
                try: step(1.0), say("ran")
                except KeyboardInterrupt: say("caught")
        finally: say("finally")
        """,
        "caught finally atexit",
    ),
    "catches everything": (
        """
        while True:
            try: step(1.0), say("ran")
            except BaseException: say("caught")
        """,
        "caught caught atexit",
    ),
    "goes on with other work": (
        """
        try: step(1.0)
        except KeyboardInterrupt: say("caught")
        try: time.sleep(99)
        finally: say("finally")
        """,
        "caught finally atexit",
    ),
    "tidies up slowly, with JAX": (
        """
        try: step(1.0)
        finally: time.sleep(2.5), say(str(step(2.0)))
        """,
        "4.0 atexit",
    ),
    "saves slowly after catching": (
        """
        try: step(1.0)
        except KeyboardInterrupt: pass
        with open("weights", "w"): time.sleep(2.5), say("saved")
        """,
        "saved atexit",
    ),
    "has its own handler": (
        """
        signal.signal(signal.SIGINT, lambda *_: (say("handler"), sys.exit(3)))
        step(1.0), say("ran")
        """,
        "handler atexit",
    ),
    "ignores Ctrl-C": ("signal.signal(signal.SIGINT, signal.SIG_IGN)\nstep(1.0), say('ran')", "atexit"),
    "compiles in a thread": (
        """
        def work():
            try: step(1.0), say("ran")
            finally: time.sleep(0.2), say("thread")
        try: threading.Thread(target=work).start(), time.sleep(99)
        finally: say("main")
        """,
        "main thread atexit",
    ),
    "compiles in a thread that outlives it": (
        """
        def work():
            try: time.sleep(0.2), step(1.0), say("ran")
            finally: time.sleep(0.2), say("thread")
        threading.Thread(target=work).start()
        """,
        "thread atexit",
    ),
    "compiles in an executor": (
        """
        try:
            with ThreadPoolExecutor() as pool: pool.submit(step, 1.0).result(), say("ran")
        finally: time.sleep(0.2), say("finally")
        """,
        "finally atexit",
    ),
    "has threads that never end": (
        """
        def work():
            try:
                while True: time.sleep(0.01)
            finally: say("thread")
        threading.Thread(target=work).start()
        threading.Thread(target=threading.Event().wait).start()
        step(1.0)
        """,
        "thread atexit",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_that(name, folder):
    source, words = SCRIPTS[name]
    assert stopped(source)[0] == words.split()


@pytest.mark.slow
def test_an_error_while_unwinding_is_told(folder):
    _, errors = stopped("try: step(1.0)\nfinally: 1 / 0")
    assert errors.startswith("Warning: once it was interrupted, script.py failed: ZeroDivisionError")


@pytest.mark.slow
def test_children_are_interrupted_too(folder, monkeypatch):
    monkeypatch.setattr(stopping, "GRACE_SECONDS", 2)
    child = """
    import signal, sys, time
    if sys.argv[1] == "deaf": signal.signal(signal.SIGINT, signal.SIG_IGN)
    try: print(flush=True), time.sleep(30)
    except KeyboardInterrupt: time.sleep(0.3), open(sys.argv[1], "w").close()
    """
    Path("child.py").write_text(textwrap.dedent(child))
    source = """
    pool = multiprocessing.get_context("fork").Pool(1)
    say(str(pool.apply(os.getpid)))
    for kind in ("plain", "deaf", "detached"):
        options = {"stdout": subprocess.PIPE, "start_new_session": kind == "detached"}
        child = subprocess.Popen([sys.executable, "child.py", kind], **options)
        child.stdout.readline(), say(str(child.pid))
    step(1.0)
    """
    *ended, detached, _ = stopped(source)[0]
    psutil.Process(int(detached)).kill()
    assert Path("plain").exists() and not Path("detached").exists()
    left = [psutil.Process(int(each)) for each in ended if psutil.pid_exists(int(each))]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(left, timeout=1)[1])
