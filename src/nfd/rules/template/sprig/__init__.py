"""The functions of Sprig 3.3, in one module for each topic.

The caller checks the arguments against the annotations, and charges for reading string arguments once and for a string
result. A function charges for all other work itself.
"""

from nfd.rules.template.values import Table


def with_prefix(prefix: str, table: Table) -> Table:
    """Returns the table with an alias for each function, such as `mustFirst` for `first`."""
    return table | {prefix + name[0].upper() + name[1:]: function for name, function in table.items()}
