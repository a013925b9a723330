"""Waits that double after each failure, with jitter so that a fleet does not return all at once."""

import random


def backoff(failures: int, first: float, longest: float) -> float:
    """The wait after that many failures in a row: between half and all of first x 2^(failures - 1), capped."""
    return min(longest, first * 2.0 ** min(failures - 1, 40)) * random.uniform(0.5, 1)
