"""The decorators that compile every kernel, all with the same options."""

from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

from numba import njit, types
from numba.extending import overload_method, register_jitable

Marked = TypeVar("Marked")

# These two fastmath flags allow SIMD sums, and keep NaN and infinity.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
INLINED = {**OPTIONS, "forceinline": True}

# Numba watches only a kernel's own file. Naming the cache after the whole folder renews it
# whenever anything that a kernel calls has changed.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()[:12]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the result on disk where there is somewhere to write."""
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return njit(cache=True, **OPTIONS, **options)(function)
    except RuntimeError:
        return njit(**OPTIONS, **options)(function)


def in_place(function: Callable[..., Any]) -> Any:
    """A kernel that makes and returns no arrays. It is spared the counting of references."""
    return kernel(function, _nrt=False)


def step(function: Callable[..., Any]) -> Any:
    """The same for a function that only kernels call. It is cached as part of them."""
    return njit(no_cpython_wrapper=True, _nrt=False, **OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """The same for a few lines in an inner loop."""
    return njit(no_cpython_wrapper=True, **INLINED)(function)


def either(function: Marked) -> Marked:
    """A function that is compiled where a kernel calls it, and is plain Python elsewhere."""
    return register_jitable(_nrt=False, **OPTIONS)(function)


_METHODS: set[str] = set()


def with_methods(kind: Marked, options: dict[str, Any] = OPTIONS) -> Marked:
    """Let kernels call a NamedTuple's methods, which Numba picks by its class as it compiles."""
    jit = {"jit_options": {**options, "_nrt": False}, "strict": False}
    for name, method in vars(kind).items():
        if isinstance(method, FunctionType) and not name.startswith("_") and name not in _METHODS:
            _METHODS.add(name)
            pick = wraps(method)(lambda X, *_, name=name: getattr(X.instance_class, name))
            overload_method(types.BaseNamedTuple, name, **jit)(pick)
    return kind


def with_inlined_methods(kind: Marked) -> Marked:
    return with_methods(kind, INLINED)
