"""Template functions for lists. No list is changed after it is made."""

from nfd.rules.template.runtime import Copy, Failure, spend
from nfd.rules.template.sprig import with_prefix
from nfd.rules.template.sprig.numbers import to_int
from nfd.rules.template.values import Items, Table, Value, equality_key, noun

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


def slice_list(items: Items, *bounds: Value) -> Items | None:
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
    return list({equality_key(item): item for item in items}.values())


def without(items: Items, *excluded: Value) -> Items:
    spend(2 + len(items))
    excluded_keys = set(map(equality_key, excluded))
    return [item for item in items if equality_key(item) not in excluded_keys]


def has(needle: Value, items: Value) -> bool:
    if items is None:
        return False
    if not isinstance(items, list):
        raise Failure(f"argument 2 must be a list, not {noun(items)}")
    if isinstance(needle, str):
        spend(len(items) * (1 + len(needle) // 256) // 16)
        return needle in items
    return equality_key(needle) in map(equality_key, items)


_WITH_MUST_ALIAS: Table = {
    "append": append,
    "push": append,
    "prepend": prepend,
    "first": first,
    "last": last,
    "rest": rest,
    "initial": initial,
    "reverse": reverse,
    "slice": slice_list,
    "chunk": chunk,
    "compact": compact,
    "uniq": unique,
    "without": without,
    "has": has,
}
FUNCTIONS: Table = {
    "list": lambda *values: list(values),
    "tuple": lambda *values: list(values),
    "concat": concat,
    "deepEqual": lambda left, right: equality_key(left) == equality_key(right),
    **with_prefix("must", _WITH_MUST_ALIAS),
}
