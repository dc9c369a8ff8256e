"""How a client fails."""


class AuthenticationError(PermissionError):
    """A key is missing or wrong, or the daemon does not allow it."""


class ControlError(OSError):
    """The daemon refused a request, or did not answer it."""


class NoAnswerError(ControlError, TimeoutError):
    """No daemon was found, or none answered in time."""


class HandshakeTimeoutError(AuthenticationError, NoAnswerError):
    """Time ran out while the peer kept hanging up, as one that needs keys may. So may a proxy with no daemon."""
