"""The frames that fitd and its clients exchange."""

PROTOCOL_VERSION = 1


def result_topic(fit: str, key: str) -> bytes:
    """The first frame of a result."""
    return f"fit/{fit}/{key}/".encode()
