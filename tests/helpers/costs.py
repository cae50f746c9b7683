"""Our count of a program, and XLA's."""

import jax

from graphtool.analyses.stats import Stats
from tests.helpers.support import parsed, traced


def lowered_for(platform, function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,))


def xla(function, *arguments, platform="cpu"):
    analysis = lowered_for(platform, function, *arguments).cost_analysis()
    return [analysis.get(key, 0) for key in ("flops", "transcendentals", "bytes accessed")]


def ours(function, *arguments, **options):
    return Stats(traced(function, *arguments, **options))


def of_compiled(entry, callees=""):
    return Stats(parsed(f"HloModule m, is_scheduled=true\n{callees}\nENTRY e {{\n{entry}\n}}"))
