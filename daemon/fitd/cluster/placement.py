"""All that the front asks of Dask."""

import socket
from typing import TYPE_CHECKING

from fitd.cluster.split import Part
from fitd.cluster.task import Invitation, run_shard
from fitd.config import Config

if TYPE_CHECKING:
    from distributed import Client, Future


class Placement:
    def __init__(self, client: "Client") -> None:
        from distributed.comm.addressing import get_address_host

        self._client, self._host_of = client, get_address_host
        self._host = _own_address(get_address_host(str(client.scheduler.address)))  # type: ignore[union-attr]
        self.endpoint = f"tcp://[{self._host}]:*" if ":" in self._host else f"tcp://{self._host}:*"
        self._most_workers = 1

    def deal(self, config: Config, parts: list[Part]) -> list[list[Part]]:
        """The parts of each shard. A worker that is being restarted just now still counts."""
        workers = self._client.nthreads()
        if workers and parts[0].is_local(config) and self._host not in map(self._host_of, workers):
            raise ValueError(
                f"{parts[0].describe()} must run on this machine, as it binds or uses a local endpoint: "
                f"start a Dask worker at {self._host}, or connect to the senders by their network addresses"
            )
        self._most_workers = max(self._most_workers, len(workers))
        count = min(self._most_workers, len(parts))
        return [parts[i * len(parts) // count : (i + 1) * len(parts) // count] for i in range(count)]

    def tend(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the Dask scheduler is gone")
        if own := self._client.cluster:  # Dask gives up on a worker that dies while it starts
            own.scale(len(own.worker_spec))

    def submit(self, invitation: Invitation, is_local: bool) -> "Future[int]":
        self.tend()
        hosts = [self._host] if is_local else None
        return self._client.submit(
            run_shard, invitation, key=f"fitd-shard-{invitation.ticket}", workers=hosts
        )


def _own_address(scheduler_host: str) -> str:
    """The one that the scheduler sees, so the workers can reach it too. This sends nothing."""
    family, kind, _, _, address = socket.getaddrinfo(scheduler_host, 1, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])
