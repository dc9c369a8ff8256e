"""How every kernel is compiled and cached."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numpy.typing import NDArray

from fitd.numerics.shortcuts import Callee, KernelCache

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Wides = NDArray[np.complex128]  # double-double numbers: see `wide`
Records = NDArray[Any]
Record = Any  # one element of a structured array, whose fields a kernel reads as attributes

Function = TypeVar("Function", bound=Callable[..., Any])

# fastmath would delete the compensated sums. Kernels never allocate, so they need no reference counts.
_FLAGS = {"fastmath": False, "error_model": "numpy", "nogil": True, "_nrt": False, "no_cfunc_wrapper": True}


def _cache_folder() -> Path | None:
    """A folder named after all kernel sources, as numba misses a change to a callee in another file."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted([*package.glob("numerics/*.py"), *package.glob("windows/*.py")]):
        digest.update(source.read_bytes())
    base = numba.config.CACHE_DIR or os.environ.get("CACHE_DIRECTORY") or platformdirs.user_cache_dir("fitd")
    folder = Path(base, f"kernels-{digest.hexdigest()[:16]}")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


CACHE_FOLDER = _cache_folder()


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, action: Callable[[], None]) -> None:
        self._to_do = [action]

    def on_start(self, _: object) -> None:
        if self._to_do:
            self._to_do.pop()()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def before_compiling(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` once, if a kernel turns out not to be in the cache."""
    with event.install_listener("numba:compile", _FirstCompile(action)):
        yield


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    compiled = numba.njit(**_FLAGS)(function)
    if CACHE_FOLDER:
        compiled._cache = KernelCache(function, CACHE_FOLDER)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python can't call it."""
    return cast(Function, Callee(function, **_FLAGS))


def spliced(function: Function) -> Function:
    """Like `inner`, for a thin layer over much code: numba optimises each layer with all that it calls."""
    return cast(Function, numba.njit(**_FLAGS, inline="always")(function))


def inlined(function: Function) -> Function:
    """Like `inner`, for a short function of each row, whose call would cost as much as its work."""
    return cast(Function, Callee(function, **_FLAGS, forceinline=True))
