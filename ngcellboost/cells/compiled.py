"""Compile the pixel loops with Numba, and keep the result so that it loads quickly and is never stale."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, *, loosely: bool = False) -> Function:
    """The function releases the GIL, and divides by zero as NumPy does."""
    dispatcher: Any = numba.njit(
        function, nogil=True, error_model="numpy", fastmath=loosely, inline="always" if loosely else "never"
    )
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def compiled_loosely(function: Function) -> Function:
    """Sums may be taken in any order, which lets them run on vectors.

    Only Python, or another such function, may call it. A separate copy, built into a caller, would take
    another order, and the run that compiles would then round differently from those that load the cache.
    """
    return compiled(function, loosely=True)


@cache
def _digest_of_loops(package: Path) -> str:
    sources = (path.read_bytes() for path in sorted(package.glob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"@compiled" in source)).hexdigest()


class _Places(caching.CompileResultCacheImpl):
    _locator_classes = (  # type: ignore[assignment]
        caching.UserProvidedCacheLocator,
        caching.UserWideCacheLocator,
        caching.InTreeCacheLocator,
    )


class _Cache(caching.FunctionCache):
    _impl_class = _Places

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba looks at the function's own file, but has built in the loops that it calls from others.
        packages = (Path(__file__).parent, Path(self._py_func.__code__.co_filename).parent)
        key = super()._index_key(sig, codegen)  # type: ignore[no-untyped-call]
        return key, *map(_digest_of_loops, packages)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler, and SciPy, which is a third of a command's start.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
