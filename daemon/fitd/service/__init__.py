"""The engine on asyncio: sockets, signals, checkpoints and logs."""

from fitd.service.daemon import serve

__all__ = ["serve"]
