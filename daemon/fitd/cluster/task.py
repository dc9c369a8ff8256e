"""What Dask runs. The shard is a process of its own, so that two on one worker don't share an interpreter."""

import os
import pickle
import subprocess
import sys
import time
from typing import NamedTuple

from fitd_client.keys import KeyPair

_BUSY_SECONDS = 0.3  # for so long Dask sees this worker as busy, and puts the other shards elsewhere


class Invitation(NamedTuple):
    endpoint: str
    server_key: bytes
    keys: KeyPair
    ticket: str


def run_shard(invitation: Invitation) -> int:
    """Returns the shard's exit code. If the worker dies, the shard's input closes, and it saves and stops."""
    from distributed import secede

    # Dask sets this for its workers, and it would make each large array cost page faults.
    environment = {name: value for name, value in os.environ.items() if name != "MALLOC_TRIM_THRESHOLD_"}
    command = [sys.executable, "-P", "-m", "fitd.cluster.shard"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True) as shard:
        assert shard.stdin
        pickle.dump(invitation, shard.stdin)
        shard.stdin.flush()
        time.sleep(_BUSY_SECONDS)
        secede()  # the worker's thread is free again, for a dead worker's shards too
        return shard.wait()
