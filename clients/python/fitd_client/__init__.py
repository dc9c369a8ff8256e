"""Send samples to fitd, read its results and control it. `fitd_client.aio` has the same for asyncio."""

from fitd_client.blocking import Control, Sensor, Subscriber
from fitd_client.errors import AuthenticationError, ControlError, NoAnswerError
from fitd_client.prediction import Prediction
from fitd_client.result import Result
from fitd_client.samples import Samples

__all__ = [
    "AuthenticationError",
    "Control",
    "ControlError",
    "NoAnswerError",
    "Prediction",
    "Result",
    "Samples",
    "Sensor",
    "Subscriber",
]
