"""The state of one rendering, which every closure is handed."""

from nfd.rules.template.budget import Budget, check_length
from nfd.rules.template.values import Value, encode


class Run(Budget):
    __slots__ = ("depth", "output", "variables")

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0
        self.output = bytearray()
        self.variables: list[Value] = []

    def write(self, text: str) -> None:
        self.output += encode(text)
        check_length(len(self.output))
