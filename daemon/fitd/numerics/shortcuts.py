"""Work that numba does for any function, and that fitd's kernels don't need.

These rest on numba's internals, which is why its version is capped. tests/test_start.py checks them.
"""

import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import caching, codegen, compiler


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Looks for its files only when the kernel is first called, as most never are."""

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._unopened, self._cache_path = [function], str(folder)

    def load_overload(self, sig: object, target_context: object) -> object:
        """numba's own first imports all of its compiler, for 0.15 s. Code that never allocates needs none of it."""
        if self._unopened:
            # The setting is process-wide, and the program around us may have kernels of its own.
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, self._cache_path
            try:
                super().__init__(self._unopened.pop())
            finally:
                numba.config.CACHE_DIR = theirs
        try:
            return self._load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):  # cut short, by a power cut or a full disk
            self.flush()
            return None


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Stays as LLVM's intermediate code, and so has no address to note an environment at."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnly(compiler.Compiler):  # type: ignore[misc]
    """numba would optimise and assemble the function, and then again inside each caller."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class Callee:
    """A function that only kernels call. It is set up once one is compiled, which a warm start never does."""

    def __init__(self, function: Callable[..., Any], **flags: Any) -> None:
        self._function, self._flags = function, flags

    @cached_property
    def _numba_type_(self) -> Any:
        jit = numba.njit(**self._flags, no_cpython_wrapper=True, pipeline_class=_LinkOnly)
        self._compiled = jit(self._function)  # the type refers to it only weakly
        return numba.typeof(self._compiled)
