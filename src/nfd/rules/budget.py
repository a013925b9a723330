"""The limits on the work of compiling one rule, and of evaluating it on one node."""

from dataclasses import dataclass

MAX_TESTS = 1_000_000  # Tests of an element or a name. A regular expression counts as four.
MAX_STEPS = 1_000_000  # Steps of templates.
MAX_PATTERN_STEPS = 5_000_000  # Steps to compile the regular expressions of matchers: about a second.


@dataclass(slots=True)
class RuleBudget:
    tests: int = MAX_TESTS
    steps: int = MAX_STEPS
    pattern_steps: int = MAX_PATTERN_STEPS
