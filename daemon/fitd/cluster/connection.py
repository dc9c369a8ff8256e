"""Start a private Dask cluster, or join an existing one."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

_LOOPBACK = "127.0.0.1"  # given a host, Dask doesn't look for one by way of a public address
_GRACE = 0.5  # seconds
_LOCAL_SETTINGS = {
    "distributed.worker.daemon": False,  # a daemonic process may have no children
    # Ctrl-C reaches the whole process group, but it is the command that stops its workers.
    # They collect garbage as seldom as the command does.
    "distributed.worker.preload": [
        "import gc, signal; signal.signal(signal.SIGINT, signal.SIG_IGN); gc.set_threshold(50_000)"
    ],
    "distributed.worker.profile.enabled": False,
    # Dask always listens for HTTP, which has no authentication. With no routes it serves an empty site map.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # In place of Dask's own, whose MALLOC_TRIM_THRESHOLD_ makes each large array cost page faults.
    "distributed.nanny.pre-spawn-environ": dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ARROW_IO_THREADS"), 1
    ),  # Arrow sizes its compute pool by OMP_NUM_THREADS too
}


def open_cluster(workers: int | None, scheduler: str | None) -> AbstractContextManager["Client"]:
    """A client of the cluster at `scheduler`, or else of a new one that ends with the context."""
    if not all(map(find_spec, ("distributed", "cryptography"))):
        raise ValueError("--workers and --scheduler need Dask: install fitd with its extra, `fitd[cluster]`")
    return _local(workers or 1) if scheduler is None else _existing(scheduler)


@contextmanager
def _local(workers: int) -> Iterator["Client"]:
    import dask.config
    from distributed import Client, LocalCluster

    with (
        TemporaryDirectory(prefix="fitd-") as scratch,
        dask.config.set({**_LOCAL_SETTINGS, "temporary-directory": scratch}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            protocol="tls://",
            security=True,  # each end must show a key that is made now, and that only these processes have
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        try:
            yield client
        except BaseException:
            for nanny in cluster.workers.values():  # else each waits 4 s for a task that nobody wants
                cluster.sync(nanny.close, timeout=_GRACE)
            raise


@contextmanager
def _existing(address: str) -> Iterator["Client"]:
    from distributed import Client

    if address.startswith("inproc:"):
        raise ValueError(f"--scheduler takes an address like tls://host:8786, not {address}")
    # It logs tracebacks as it redials a lost scheduler, which our own error names.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:  # TypeError: tls:// with no keys
        cause = f"{error} ({error.__cause__})" if error.__cause__ else error
        raise ConnectionError(
            f"can't reach the Dask scheduler at {address}; check the address, "
            f"and the keys under distributed.comm.tls in Dask's settings: {cause}"
        ) from None
    with client:
        _check_versions(client, address)
        yield client


def _check_versions(client: "Client", address: str) -> None:
    def installed() -> str:  # nested, so that it is sent whole and runs where there is no fitd
        try:
            return f"fitd {version('fitd')}"
        except ModuleNotFoundError:
            return "no fitd"

    found = {f"the worker {name}": each for name, each in client.run(installed).items()}
    if not found:
        raise ValueError(f"the Dask scheduler at {address} has no workers: start some with `dask worker`")
    found["the scheduler"] = client.run_on_scheduler(installed)  # it unpickles the tasks
    for place, theirs in found.items():
        if theirs != installed():
            raise ValueError(f"{place} has {theirs}: install {installed()} there, as here")
