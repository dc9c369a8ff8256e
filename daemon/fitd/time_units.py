"""The units of a time that is given as a number."""

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
MAX_PLAIN_SECONDS = 1e11  # with no unit: the year 5138, or 1973 in milliseconds
