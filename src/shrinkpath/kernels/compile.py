"""The decorators that compile every kernel, all with the same options."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.typing.templates import infer_getattr, make_overload_method_template
from numba.extending import overload, register_jitable

Marked = TypeVar("Marked")

# These two fastmath flags allow SIMD sums, and keep NaN and infinity.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
INLINED = {**OPTIONS, "forceinline": True}


@cache
def _digest(folder: Path) -> str:
    """A digest of all that a folder's kernels may call: its own files, and those in `kernels/`.

    Numba watches only a kernel's own file. A cache that is named after this is renewed whenever
    anything that the kernel calls has changed, and survives edits to the other sub-folders.
    """
    sources = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    return sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


class _Cache(FunctionCache):
    """Numba's cache, made dispensable: a damaged file or a full disk only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file may raise anything
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # the index is written first, and may now name another signature's file
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the result on disk where there is somewhere to write."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    compiled = njit(**OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)
    return compiled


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


_OWNERS: dict[str, set[Any]] = {}  # the named tuples that have a method of each name


def with_methods(kind: Marked, options: dict[str, Any] = OPTIONS) -> Marked:
    """Let kernels call a NamedTuple's methods, which Numba picks by its class as it compiles."""
    for name, method in vars(kind).items():
        if isinstance(method, FunctionType) and not name.startswith("_"):
            if name not in _OWNERS:
                _declare_method(name, method, options)
            _OWNERS.setdefault(name, set()).add(kind)
    return kind


def _declare_method(name: str, example: Callable[..., Any], options: dict[str, Any]) -> None:
    """Numba's `overload_method`, but for `_OWNERS` alone: it would claim every named tuple."""
    pick = wraps(example)(lambda X, *_: getattr(X.instance_class, name))
    overload(pick, jit_options={**options, "_nrt": False}, strict=False)(pick)
    template: Any = make_overload_method_template(types.BaseNamedTuple, name, pick, inline="never")

    @infer_getattr
    class Method(template):
        def resolve(self, value: Any, attribute: str) -> Any:
            owned = value.instance_class in _OWNERS[name]
            return super().resolve(value, attribute) if owned else None


def with_inlined_methods(kind: Marked) -> Marked:
    return with_methods(kind, INLINED)
