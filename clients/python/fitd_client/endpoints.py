"""Where a daemon listens unless its config says otherwise."""

import os
from pathlib import Path

DEFAULT_OUTPUT = "tcp://127.0.0.1:5556"
SERVICE_CONTROL_PATH = Path("/run/fitd/control")  # where the systemd unit's daemon listens


def own_control_path() -> Path:
    """The control socket of a daemon that this user, or this systemd unit, starts."""
    if service_folder := os.environ.get("RUNTIME_DIRECTORY"):
        return Path(service_folder, "control")
    if user_folder := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(user_folder, "fitd", "control")
    return Path(os.environ.get("TMPDIR", "/tmp"), f"fitd-{os.getuid()}", "control")
