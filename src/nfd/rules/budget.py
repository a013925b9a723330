"""The limits on the work of compiling one rule, and of evaluating it on one node."""

from dataclasses import dataclass

MAX_TESTS = 1_000_000  # Tests of an element or a name. A regular expression counts as four.
MAX_STEPS = 1_000_000  # Steps of templates.
MAX_PATTERN_STEPS = 5_000_000  # Steps to compile the regular expressions of matchers: about a second.
_BYTES_PER_STEP = 6


@dataclass(slots=True)
class RuleBudget:
    tests: int = MAX_TESTS
    steps: int = MAX_STEPS
    pattern_steps: int = MAX_PATTERN_STEPS
    printed: int = 0
    """The bytes of memory that the output of templates takes."""

    def work(self) -> int:
        """Returns one measure of the time and memory that an evaluation has used, in steps."""
        return MAX_TESTS - max(self.tests, 0) + MAX_STEPS - max(self.steps, 0) + self.printed // _BYTES_PER_STEP
