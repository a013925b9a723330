"""The table of functions that each topic offers."""

from collections.abc import Callable

from nfd.rules.template.values import Value

Table = dict[str, Callable[..., Value]]


def with_prefix(prefix: str, table: Table) -> Table:
    """Each function under a second name too, as `first` is also `mustFirst`."""
    return table | {prefix + name[0].upper() + name[1:]: function for name, function in table.items()}
