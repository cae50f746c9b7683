"""Time the whole `values` command on the 8-layer sample step, beside the step's first jitted call.

python benchmarks/values.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

LIMIT, ROUNDS, LAYERS = 3, 3, 8


def inputs() -> tuple[Any, ...]:
    from sample_programs.transformer import train_inputs

    return train_inputs(LAYERS)


def first_jitted_call() -> float:
    """Tracing and compiling included, on the values that the command gives the same shapes."""
    import jax

    from graphtool.run.bench.engines.inputs import host_value
    from sample_programs.transformer import train

    shapes, structure = jax.tree.flatten(inputs())
    arrays = jax.block_until_ready([jax.numpy.asarray(host_value(each, seed)) for seed, each in enumerate(shapes)])
    start = time.perf_counter()
    jax.block_until_ready(jax.jit(train)(*jax.tree.unflatten(structure, arrays)))
    return time.perf_counter() - start


def main() -> None:
    command = ["-m", "graphtool", "values", "sample_programs.transformer:train", "--inputs", f"{__file__}:inputs"]
    pairs = []
    for _ in range(ROUNDS):
        jitted = float(subprocess.run([sys.executable, __file__, "jit"], capture_output=True, check=True).stdout)
        start = time.perf_counter()
        subprocess.run([sys.executable, *command], cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
        pairs.append((time.perf_counter() - start, jitted))
        print(f"values takes {pairs[-1][0]:.1f} s, and the first jitted call {jitted:.1f} s", flush=True)
    ratio = statistics.median(ours / jitted for ours, jitted in pairs)
    print(f"values on the {LAYERS}-layer step: {ratio:.2f}× (limit {LIMIT})")
    sys.exit(ratio > LIMIT)


if __name__ == "__main__":
    print(first_jitted_call()) if sys.argv[1:] == ["jit"] else main()
