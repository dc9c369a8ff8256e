"""The engine on asyncio: sockets, signals, checkpoints and logs."""
