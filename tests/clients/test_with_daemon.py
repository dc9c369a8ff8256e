import numpy as np
import pytest

from fitd_client import Control, ControlError, Sensor, Subscriber, aio

FITS = {"oven": {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}}


async def test_send_subscribe_and_control(daemon):
    live = daemon(FITS, source={"socket": "sub"})
    x = np.arange(10.0)
    with Sensor(live.endpoint("in")) as sensor:
        sensor.wait_for_subscriber("a", timeout=10)
        sensor.send("a", {"x": x, "y": 1 + 2 * x})
    live.settle(1)

    with (
        Control(live.endpoint("control")) as control,
        Subscriber(live.endpoint("out"), timeout=10) as results,
    ):
        results.catch_up(control)
        assert next(results).coef == pytest.approx([1, 2])
        prediction = control.predict("oven", [20, 30])
        assert prediction.y == pytest.approx([41, 61])
        assert prediction.confidence.shape == (2, 2)
        assert control.pause() == 1
        assert next(result for result in results if not result.ok).status == "paused"
        with pytest.raises(ControlError, match="no fit"):
            control.get("fridge")

    async with (
        aio.Control(live.endpoint("control")) as control,
        aio.Subscriber(live.endpoint("out"), fit="oven", key="a", timeout=10) as results,
    ):
        await results.catch_up(control)
        assert (await anext(results)).status == "paused"
        assert (await control.predict("oven", 20)).y == pytest.approx([41])
        assert (await control.resume("oven"), await control.reset("oven", "a")) == (1, 1)
        async for result in results:
            if result.status == "warming_up":
                break
        assert results.missed == 0
