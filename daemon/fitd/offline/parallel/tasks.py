"""Hand work to the cluster, and say in the user's terms why it failed."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from secrets import token_hex
from typing import Any

from distributed import Client, Future, KilledWorker


def submit(client: Client, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Dask would take the arguments apart in search of futures, and hash them."""
    future: Future[Any] = client.submit(
        partial(task, *arguments), key=f"fitd-{task.__name__}-{token_hex(16)}"
    )
    return future


def result_of(future: Future[Any], work: str) -> Any:
    """Dask runs a dead worker's task again elsewhere, a few times."""
    try:
        return future.result()
    except KilledWorker:
        raise OSError(f"workers kept dying at {work}, so there is no result: is memory short?") from None
    except CancelledError as error:
        raise OSError(f"the cluster gave up {work}, so there is no result: {error}") from None
