"""Where a daemon listens unless its config says otherwise."""

import os
import socket
from pathlib import Path

from fitd_client.errors import NoAnswerError

DEFAULT_OUTPUT = "tcp://127.0.0.1:5556"
SERVICE_CONTROL_PATH = Path("/run/fitd/control")  # where the systemd unit's daemon listens


def own_control_path() -> Path:
    """The control socket of a daemon that this user, or this systemd unit, starts."""
    if service_folder := os.environ.get("RUNTIME_DIRECTORY"):
        return Path(service_folder, "control")
    if user_folder := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(user_folder, "fitd", "control")
    return Path(os.environ.get("TMPDIR", "/tmp"), f"fitd-{os.getuid()}", "control")


def find_control() -> str:
    """The control endpoint in $FITD_CONTROL, else of this user's daemon, else of the system service."""
    if endpoint := os.environ.get("FITD_CONTROL"):
        return endpoint
    own = own_control_path()
    if not (own_problem := _foreign_owner(own) or ipc_problem(own)):
        return f"ipc://{own}"
    if not (service_problem := ipc_problem(SERVICE_CONTROL_PATH)):
        return f"ipc://{SERVICE_CONTROL_PATH}"
    raise NoAnswerError(
        f"found no running daemon at {own} ({own_problem}) or {SERVICE_CONTROL_PATH} ({service_problem}). "
        "Start one with `fitd run CONFIG`, or set FITD_CONTROL to its [control] endpoint"
    )


def ipc_path(endpoint: str) -> Path | None:
    """The file behind an endpoint, if it has one."""
    transport, _, address = endpoint.partition("://")
    return Path(address) if transport == "ipc" and not address.startswith(("@", "*")) else None


def ipc_problem(path: Path) -> str | None:
    """Why this user cannot connect to an ipc socket, or None if they can."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except FileNotFoundError:
            return "no such socket"
        except ConnectionRefusedError:
            return "nothing listens there"
        except OSError as error:
            return (error.strerror or str(error)).lower()
    return None


def _foreign_owner(path: Path) -> str | None:
    """Anyone can create a folder under /tmp, and pose there as this user's daemon."""
    try:
        owners = {path.lstat().st_uid, path.parent.lstat().st_uid}
    except OSError as error:
        return "no such socket" if isinstance(error, FileNotFoundError) else str(error.strerror).lower()
    return None if owners <= {os.getuid(), 0} else "another user owns it"
