"""The functions and files of JAX's that are known by their names on the stack.

A match that no longer matches raises nothing. So each `require_` function looks for what is matched, and
`tests/exporters/private/test_frames.py` finds each on a real stack.
"""

import inspect
from collections.abc import Iterator
from types import CodeType, FrameType

from graphtool.exporters.private.names import lookup, moved

_FRAMES_OF_WRAPPERS = 4
_CHECKPOINT = "fun_remat"
_CHECKPOINTS_DERIVATIVE = "remat_partial_eval"
_CUSTOM_CALL = "process_custom_"
_JIT_FILE = "pjit.py"
_CACHED_LOWERING = "_cached_lowering_miss"
_TRACEBACK_SCOPE = "TracebackScope"
_KERNELS = "pallas"
_PROMOTION = "promote_dtype"


def is_jaxs(code: CodeType) -> bool:
    return code.co_filename.startswith(lookup("jax._src").__path__[0])


def starts_a_jaxpr(code: CodeType) -> bool:
    """Tracebacks stop at such a function."""
    return _TRACEBACK_SCOPE in code.co_names


def is_checkpoint(code: CodeType) -> bool:
    return code.co_name == _CHECKPOINT


def differentiates_a_checkpoint(code: CodeType) -> bool:
    return code.co_name == _CHECKPOINTS_DERIVATIVE


def is_of_kernels(code: CodeType) -> bool:
    return _KERNELS in code.co_filename.rpartition("_src")[2]


def is_promotion(code: CodeType) -> bool:
    """JAX and Flax both promote types in a function of this name."""
    return code.co_name.startswith(_PROMOTION)


def lowers_for_the_cache(code: CodeType) -> bool:
    return code.co_name == _CACHED_LOWERING


def is_in_custom_call(frame: FrameType) -> bool:
    return any(code.co_name.startswith(_CUSTOM_CALL) for code in _nearest(frame))


def is_in_jit(frame: FrameType) -> bool:
    return any(code.co_filename.endswith(_JIT_FILE) for code in _nearest(frame))


def _nearest(frame: FrameType | None) -> Iterator[CodeType]:
    for _ in range(_FRAMES_OF_WRAPPERS):
        if frame:
            yield frame.f_code
            frame = frame.f_back


def require_frames_of_bodies() -> None:
    """Those that tell where JAX traces a body that it may use again."""
    lookup("jax._src.interpreters.partial_eval", _TRACEBACK_SCOPE)
    lookup("jax._src.core", f"Trace {_CUSTOM_CALL}jvp_call")
    lookup(f"jax._src.{_JIT_FILE.removesuffix('.py')}")


def require_frames_of_checkpoints() -> None:
    lookup("jax._src.ad_checkpoint", _CHECKPOINTS_DERIVATIVE)
    constants = inspect.unwrap(lookup("jax", "checkpoint")).__code__.co_consts
    if not any(isinstance(each, CodeType) and is_checkpoint(each) for each in constants):
        raise moved(f"{_CHECKPOINT} in jax.checkpoint")


def require_frames_of_lowering() -> None:
    lookup("jax._src.interpreters.mlir", _CACHED_LOWERING)


def require_frames_of_promotion() -> None:
    lookup("jax._src.numpy.util", f"{_PROMOTION}s")
