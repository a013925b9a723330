"""Lists. None is ever changed once it is made."""

from nfd.rules.template.budget import Copy, spend
from nfd.rules.template.errors import Failure
from nfd.rules.template.sprig.numbers import to_int
from nfd.rules.template.sprig.table import Table, with_prefix
from nfd.rules.template.values import Items, Value, identity, noun

MAX_UNIQUE = 20_000


def concat(*lists: Items) -> Items:
    return Copy(*lists)


def append(items: Items, value: Value) -> Items:
    return Copy(items, [value])


def prepend(items: Items, value: Value) -> Items:
    return Copy([value], items)


def first(items: Items) -> Value:
    return items[0] if items else None


def last(items: Items) -> Value:
    return items[-1] if items else None


def rest(items: Items) -> Items:
    return Copy(items[1:])


def initial(items: Items) -> Items:
    return Copy(items[:-1])


def reverse(items: Items) -> Items:
    return Copy(items[::-1])


def cut(items: Items, *bounds: Value) -> Items | None:
    if not items:
        return None
    start, end = to_int(bounds[0]) if bounds else 0, to_int(bounds[1]) if len(bounds) > 1 else len(items)
    if not 0 <= start <= end <= len(items):
        raise Failure(f"{start} to {end} is out of range; the length is {len(items)}")
    return Copy(items[start:end])


def chunk(size: int, items: Items) -> Items:
    if size < 1:
        raise Failure(f"the size, {size}, is not positive")
    spend(2 + 2 * len(items))
    return [items[start : start + size] for start in range(0, len(items), size)]


def compact(items: Items) -> Items:
    spend(len(items) // 4)
    return list(filter(None, items))


def unique(items: Items) -> Items:
    if len(items) > MAX_UNIQUE:
        raise Failure(f"the list has more than {MAX_UNIQUE:,} items")
    spend(2 + len(items))
    return list({identity(item): item for item in items}.values())


def without(items: Items, *unwanted: Value) -> Items:
    spend(2 + len(items))
    identities = set(map(identity, unwanted))
    return [item for item in items if identity(item) not in identities]


def has(wanted: Value, items: Value) -> bool:
    if items is None:
        return False
    if not isinstance(items, list):
        raise Failure(f"argument 2 must be a list, not {noun(items)}")
    if isinstance(wanted, str):
        spend(len(items) * (1 + len(wanted) // 256) // 16)
        return wanted in items
    return identity(wanted) in map(identity, items)


FUNCTIONS: Table = {
    "list": lambda *values: list(values),
    "tuple": lambda *values: list(values),
    "concat": concat,
    "deepEqual": lambda left, right: identity(left) == identity(right),
    **with_prefix(
        "must",
        {
            "append": append,
            "push": append,
            "prepend": prepend,
            "first": first,
            "last": last,
            "rest": rest,
            "initial": initial,
            "reverse": reverse,
            "slice": cut,
            "chunk": chunk,
            "compact": compact,
            "uniq": unique,
            "without": without,
            "has": has,
        },
    ),
}
