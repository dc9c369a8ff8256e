"""Send samples to fitd, read its results and control it."""

from fitd_client.result import Prediction, Result

__all__ = ["Prediction", "Result"]
