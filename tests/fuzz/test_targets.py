import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.rig import FITS, undisturbed
from fuzz.targets import INPUT_BYTES, TARGETS


@pytest.mark.parametrize("name", FITS)
def test_the_clean_sender_has_a_fit_to_lose(name):
    results = undisturbed(json.dumps(FITS[name]), "msgpack")
    assert {result["status"] for result in results.values()} == {"ok"}


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=100, derandomize=True, deadline=None)
@given(data=st.binary(min_size=INPUT_BYTES, max_size=INPUT_BYTES))
def test_no_input_fails_the_checks_of_a_target(name, data):
    TARGETS[name](data)
