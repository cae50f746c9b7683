"""Put a module together: its docstring, the function, and then what the function needs."""

import builtins
import inspect
import keyword
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import jax

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.simplifying import simplified_program
from graphtool.renderers.python import control, derivatives, effects, meshes, runtime, settings
from graphtool.renderers.python.block import Block
from graphtool.renderers.python.definitions import HELPERS, RESERVED, Definitions
from graphtool.renderers.python.interface import Interface
from graphtool.renderers.python.layout import WIDTH, indented
from graphtool.renderers.python.literals import NoSourceError, call
from graphtool.renderers.python.naming import identifier
from graphtool.renderers.python.refusals import equations_in, require_fixed_sizes, require_no_callbacks
from graphtool.usercode.binding import Argument
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.shapes import is_wide
from graphtool.usercode.trace_options import TraceOptions

_WRITERS = control.WRITERS | derivatives.WRITERS | effects.WRITERS | meshes.WRITERS
_STANDARD_IMPORTS = {name: f"import {name}" for name in ("base64", "collections", "re", "zlib")}
_STANDARD_IMPORTS["Any"] = "from typing import Any"
_IMPORTS = {
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "np": "import numpy as np",
    "lax": "from jax import lax",
    **settings.IMPORTS,
}
_X64 = "jax.enable_x64(True)"


def python_module(
    traced: Any,
    function: Callable[..., Any],
    name: str,
    arguments: Sequence[Argument],
    options: TraceOptions,
    platform: str,
    frames: FrameMaker,
) -> str:
    """`traced` is what `jax.jit` made of `function`, called with `arguments`."""
    require_fixed_sizes(traced.jaxpr)
    program = simplified_program(traced.jaxpr)
    inner = inspect.unwrap(getattr(function, "func", function))
    definitions = Definitions(frames, platform, getattr(inner, "__globals__", {}))
    require_no_callbacks(program, definitions.origins)
    own_name = _function_name(name)
    definitions.globals.taken.add(own_name)
    is_x64 = _has_wide_types(program)
    # A form must mean the same in a process that has none of this one's settings.
    with jax.enable_x64(is_x64), jax.default_matmul_precision(None):
        try:
            main = _main(Block(definitions, _WRITERS), own_name, function, arguments, program, traced.out_tree)
        except NoSourceError as error:
            problem = f"{error}, in the arguments or the result of {name}, has no Python form"
            raise GraphtoolError(problem, "Export a function without it, or use another format.") from None
    decorators = [f"@{_X64}"] if is_x64 else []
    if not settings.is_threefry_partitionable():
        decorators.append("@jax.threefry_partitionable(False)")
    values = definitions.values
    if is_x64:
        definitions.note("It turns x64 on while it runs. To call it under jit or grad, turn x64 on there too.")
        values = values and [f"with {_X64}:", *indented(values)]
    code = ["\n".join(each) for each in [decorators + main, *definitions.functions]]
    code += _helpers_for("\n".join([*code, *values]))
    if values:
        code.append("\n".join(values))
    text = "\n\n\n".join(code)
    return f"{_docstring(own_name, options, definitions)}\n\n{_imports_for(text)}\n\n\n{text}\n"


def _main(
    block: Block, name: str, function: Callable[..., Any], arguments: Sequence[Argument], program: Any, result: Any
) -> list[str]:
    interface = Interface(block, function, arguments)
    block.end_paragraph()
    outputs = block.run(program, interface.arrays)
    # A Python number that the original returns stays one.
    texts = [block.text(each, is_bare=not isinstance(each, str) and each.aval.weak_type) for each in outputs]
    returned, names = interface.result(result, texts), interface.locals
    if list(names) == list(names.values()):
        return block.as_function(name, [interface.signature()], returned)
    inner = block.definitions.new_global(f"{name}_body")
    outer = block.separate().as_function(name, [interface.signature()], call(inner, *names))
    return [*outer, "", "", *block.as_function(inner, list(names.values()), returned)]


def _function_name(target: str) -> str:
    name = target.rpartition(".")[2]
    name = name if name.isidentifier() else identifier(name, "function")
    hides_a_builtin = name in vars(builtins) and re.search(rf"[^\w.]{name}[(,)]", inspect.getsource(runtime))
    return f"{name}_" if keyword.iskeyword(name) or name in RESERVED or hides_a_builtin else name


def _has_wide_types(program: Any) -> bool:
    values = [each for equation, *_ in equations_in(program) for each in (*equation.invars, *equation.outvars)]
    avals = [*program.in_avals, *program.out_avals, *(each.aval for each in values)]
    return any(is_wide(str(dtype)) for dtype in {getattr(each, "dtype", None) for each in avals})


def _helpers_for(code: str) -> list[str]:
    needed: dict[str, str] = {}
    while found := [name for name in HELPERS if name not in needed and re.search(rf"\b{name}\(", code)]:
        needed |= {name: inspect.getsource(HELPERS[name]).rstrip() for name in found}
        code = "\n".join(needed.values())
    return [needed[name] for name in HELPERS if name in needed]


def _imports_for(code: str) -> str:
    used = set(re.findall(r"(?<![\w.])(?:[a-z0-9_]{2,12}(?=\.)|Any\b)", code))
    groups = [[line for name, line in each.items() if name in used] for each in (_STANDARD_IMPORTS, _IMPORTS)]
    return "\n\n".join("\n".join(group) for group in groups if group)


def _docstring(name: str, options: TraceOptions, definitions: Definitions) -> str:
    subject = name
    for transform in options.transforms:
        subject = f"{transform}({subject})"
    paragraphs = [
        f"The graph of {subject}, written by graphtool.",
        "It holds for the shapes, types and static values that were traced, and raises ValueError for others.",
        *definitions.notes,
    ]
    text = "\n\n".join(textwrap.fill(each, WIDTH) for each in paragraphs)
    return '"""' + text.replace("\\", "\\\\").replace('"', '\\"') + '\n"""'
