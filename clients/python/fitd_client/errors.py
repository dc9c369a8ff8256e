"""How a control request fails."""


class ControlError(OSError):
    """The daemon refused a request, or did not answer it."""


class NoAnswerError(ControlError, TimeoutError):
    """No daemon was found, or none answered in time."""
