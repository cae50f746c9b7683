"""Time graphtool beside the least work that each job needs, as whole processes, in turns.

    python benchmarks/speed.py [DUMP.hlo] [--only WORD] [--runs N]

Without a dump, one is made from the sample transformer. docs/performance.md has the method and the figures.
"""

import argparse
import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parent.parent
GRAPHTOOL = str(Path(sys.executable).with_name("graphtool"))
PEER_SECONDS = 120

MODELS = """
import itertools
from functools import partial
from sample_programs import transformer
from sample_programs.transformer import train, train_inputs

layers_8, layers_12, layers_80, layers_84, layers_120 = (partial(train_inputs, n) for n in (8, 12, 80, 84, 120))

def edited(params, momentum, tokens, labels):
    calls, plain = itertools.count(), transformer.feed_forward
    transformer.feed_forward = lambda weights, x: plain(weights, x * 0.5 if next(calls) == 5 else x)
    return train(params, momentum, tokens, labels)
"""
PARSE = "from jaxlib._hlo import *; module = hlo_module_from_text(open({path!r}).read())"
XLA_DOT = (
    PARSE
    + "; import os, pathlib; from graphtool.renderers.picture.engine import program"
    + "; pathlib.Path('xla.dot').write_text(hlo_module_to_dot_graph(module))"
    + "; os.execl(program(), 'dot', '-Tsvg', 'xla.dot')"
)

Command = Sequence[str]


class Job(NamedTuple):
    name: str
    ours: Command
    beside: Command
    limit: float | None


def python(code: str) -> Command:
    return [sys.executable, "-c", code]


def step(layers: int, *options: str) -> Command:
    return [GRAPHTOOL, "export", "models:train", "--inputs", f"models:layers_{layers}", *options]


def bare_step(layers: int) -> Command:
    return python(f"import jax, models as m; print(jax.make_jaxpr(m.train)(*m.layers_{layers}()))")


def bare_compile(layers: int) -> Command:
    return python(f"import jax, models as m; jax.jit(m.train).lower(*m.layers_{layers}()).compile()")


def saved_diff(layers: int) -> Command:
    """Between a step and the same step with one more multiply in one layer."""
    for name in ("train", "edited"):
        run(
            [
                GRAPHTOOL,
                "export",
                f"models:{name}",
                "--inputs",
                f"models:layers_{layers}",
                "-o",
                f"{name}{layers}.graph",
            ]
        )
    return [GRAPHTOOL, "diff", f"train{layers}.graph", f"edited{layers}.graph"]


def jobs(dump: str) -> Iterator[Job]:
    gradient = [GRAPHTOOL, "export", "sample_programs.tanh_gradient:gradient", "-s", "f32[100]", "-f", "svg"]
    bare = "import jax, sample_programs.tanh_gradient as t; x = jax.ShapeDtypeStruct((100,), 'float32')"
    bare += "; print(jax.make_jaxpr(t.gradient)(x))"
    drawn = [GRAPHTOOL, "export", dump, "-f", "svg"]
    yield Job("--help / import jax", [GRAPHTOOL, "--help"], python("import jax"), 0.12)
    yield Job("small function to SVG / bare trace", gradient, python(bare), 1.2)
    yield Job("training step to text / bare trace", step(84), bare_step(84), 1.2)
    yield Job("training step to SVG / bare trace", step(84, "-f", "svg"), bare_step(84), 1.25)
    for name, exported in (("small function", gradient[:-2]), ("training step", step(84))):
        yield Job(f"explain a {name} / export it", [GRAPHTOOL, "explain", *exported[2:]], exported, 2)
    yield Job("120 layers to SVG / 12 layers", step(120, "-f", "svg"), step(12, "-f", "svg"), 6)
    yield Job("diff of two saved steps / one bare trace", saved_diff(84), bare_step(84), 1)
    yield Job("diff of 80 layers / 8 layers", saved_diff(80), saved_diff(8), 12)
    yield Job("stats of the training step / export", [GRAPHTOOL, "stats", *step(84)[2:]], step(84), 1.3)
    compiled = [GRAPHTOOL, "stats", *step(12, "--stage", "optimized")[2:]]
    yield Job("stats of the compiled step / bare compile", compiled, bare_compile(12), 1.3)
    for layers in (12, 84):
        passes = [GRAPHTOOL, "passes", *step(layers)[2:]]
        yield Job(f"passes of {layers} layers / bare compile", passes, bare_compile(layers), 3)
    focused = [GRAPHTOOL, "passes", *step(12, "--focus", "dot")[2:]]
    yield Job("passes of one op / bare compile", focused, bare_compile(12), 3)
    yield Job("stats of the dump / export", [GRAPHTOOL, "stats", dump], [GRAPHTOOL, "export", dump], 1.5)
    yield Job("dump to SVG / jaxlib's parser", drawn, python(PARSE.format(path=dump)), 2)
    yield Job("dump to SVG / XLA's DOT through Graphviz", drawn, python(XLA_DOT.format(path=dump)), None)


def run(command: Command, watch_memory: bool = False) -> float:
    """Seconds, or with `watch_memory` the most bytes that all the processes held together."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        deadline = threading.Timer(PEER_SECONDS, process.kill)
        deadline.start()
        while watch_memory and process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.01)
        process.wait()
        deadline.cancel()
    seconds = time.perf_counter() - started
    if process.returncode not in (0, 1 if "diff" in command else 0) and seconds < PEER_SECONDS:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak if watch_memory else seconds


def resident_bytes(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)])
    except psutil.Error:  # one ended while we looked
        return 0


def report(job: Job, runs: int) -> bool:
    """Whether the job is within its limit."""
    pairs = [(run(job.ours), run(job.beside)) for _ in range(runs if job.limit else 1)]
    ours, beside = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = statistics.median(one / other for one, other in pairs)
    if beside >= PEER_SECONDS:
        print(f"{job.name}: {ours:.2f} s, and the peer was stopped at {PEER_SECONDS} s", flush=True)
        return True
    memory = f", memory {run(job.ours, True) / run(job.beside, True):.2f}×" if "/ bare trace" in job.name else ""
    print(f"{job.name}: {ratio:.2f}× (limit {job.limit}), {ours:.2f} s / {beside:.2f} s{memory}", flush=True)
    return not job.limit or ratio <= job.limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", nargs="?", type=Path, help="HLO text, which may be gzipped")
    parser.add_argument("--only", default="", help="run the jobs whose name has this in it")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    given = options.dump.read_bytes() if options.dump else None
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["PYTHONPATH"] = os.pathsep.join([scratch, str(ROOT)])
        Path("models.py").write_text(MODELS)
        if given is None:
            run(step(120, "-o", "dump.hlo"))
        else:
            Path("dump.hlo").write_bytes(gzip.decompress(given) if given.startswith(b"\x1f\x8b") else given)
        within = [report(job, options.runs) for job in jobs("dump.hlo") if options.only in job.name]
    sys.exit(not all(within))


if __name__ == "__main__":
    main()
