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
        answer = self._kernel(*arguments)  # `compile` would wait for any other thread that is compiling
        self.call = self._kernel.get_overload(tuple(map(numba.typeof, arguments)))
        return answer
