"""The work that one rule may cause, compiled or on one node, however many terms and branches it spreads it over."""

from dataclasses import dataclass

MAX_TESTS = 1_000_000
"""Of an element or a name. A pattern counts as four."""

MAX_STEPS = 1_000_000
"""Of its templates."""

MAX_PATTERN_STEPS = 5_000_000
"""To compile the patterns of its expressions: about a second."""


@dataclass(slots=True)
class RuleBudget:
    tests: int = MAX_TESTS
    steps: int = MAX_STEPS
    pattern_steps: int = MAX_PATTERN_STEPS
