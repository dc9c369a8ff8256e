"""Tell systemd how the service is doing. Its protocol is one datagram a message."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            path = f"\0{address[1:]}" if address.startswith("@") else address
            sender.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, path)


async def feed_watchdog(progress: Callable[[], Awaitable[object]]) -> None:
    """Only as long as each wait for progress ends."""
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return
    while microseconds := int(os.environ.get("WATCHDOG_USEC", 0)):
        await progress()
        notify("WATCHDOG=1")
        await asyncio.sleep(microseconds / 4e6)
