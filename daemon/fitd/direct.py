"""Call a kernel without numba's look at the types of its arguments, which can take longer than the work."""

from collections.abc import Callable
from typing import Any

import numba


class Direct:
    """Nothing checks later calls: their arguments must have the first's types, and arrays stay contiguous."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.call: Callable[..., Any] = self._call_first

    def _call_first(self, *arguments: Any) -> Any:
        self.call = self._kernel.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)
