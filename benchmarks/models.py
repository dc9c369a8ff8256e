"""Every model in a sliding window, through every interface."""

from cases import MODELS
from drivers import from_file, over_sockets, replaced, slid, traced


def compare(rng):
    for case in MODELS:
        yield from (slid(case, rng, size) for size in case.sizes)
        yield replaced(case, rng, case.sizes[-1])
        if case.options["model"] != "spline":  # which has no trace
            yield traced(case, rng, 1000)
        yield from_file(case, rng, case.sizes[-1])
    yield from over_sockets([(case, 1000) for case in MODELS], rng)
