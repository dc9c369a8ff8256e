"""The GNU Radio recipe, fed as its PUB sink sends: bare float32 in chunks of any size, with or without a key."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import zmq

RECIPE = Path(__file__).parents[2] / "docs/recipes/gnuradio.md"


def test_the_recipe_finds_the_tone(daemon, folder):
    config = tomllib.loads(re.search(r"```toml\n(.*?)```", RECIPE.read_text(), re.DOTALL)[1])
    endpoint = f"ipc://{folder}/radio"
    live = daemon(config["fit"], sections={"input.radio": config["input"]["radio"] | {"connect": endpoint}})
    results = live.subscribe()
    tone = (0.5 * np.sin(2 * np.pi * 440 * np.arange(900) / 8000)).astype(np.float32)
    with live.context.socket(zmq.XPUB) as sink:
        sink.rcvtimeo = 30_000
        sink.bind(endpoint)
        sink.recv()
        for key in ([], [b"radio"]):
            for chunk in np.split(tone, [1, 8, 519]):
                sink.send_multipart([*key, chunk.tobytes()])
        found = {result["key"]: result for result in (results.next(), results.next())}
    assert set(found) == {"", "radio"}
    for result in found.values():
        assert (result["n"], result["frequency"], result["amplitude"]) == pytest.approx((800, 440, 0.5))
