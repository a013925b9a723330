"""Template functions for maps. Only a `Dict` can be changed, because the others are shared between nodes and rules."""

from functools import partial
from itertools import zip_longest

from nfd.rules.template.runtime import BYTES_PER_STEP, Failure, descend, spend
from nfd.rules.template.sprig import with_prefix
from nfd.rules.template.values import Dict, Items, Map, Table, Value, entries, noun, to_text


def _mutable(mapping: Map) -> Dict:
    if not isinstance(mapping, Dict):
        raise Failure("only a dict can be changed; `merge (dict) MAP` makes one of any map")
    return mapping


def new_dict(*values: Value) -> Map:
    spend(4 + len(values))
    return Dict(zip_longest(map(to_text, values[::2]), values[1::2], fillvalue=""))


def get(mapping: Map, key: str) -> Value:
    return mapping.get(key, "")


def has_key(mapping: Map, key: str) -> bool:
    return key in mapping


def set_key(mapping: Map, key: str, value: Value) -> Map:
    _mutable(mapping)[key] = value
    return mapping


def unset_key(mapping: Map, key: str) -> Map:
    _mutable(mapping).pop(key, None)
    return mapping


def keys(*mappings: Map) -> Items:
    return [key for mapping in mappings for key, _ in entries(mapping)]


def values(mapping: Map) -> Items:
    return [value for _, value in entries(mapping)]


def pick(mapping: Map, *names: str) -> Map:
    spend(3)
    return Dict({key: mapping[key] for key in names if key in mapping})


def omit(mapping: Map, *excluded: str) -> Map:
    kept = Dict(entries(mapping))
    for key in excluded:
        kept.pop(key, None)
    return kept


def pluck(key: str, *mappings: Map) -> Items:
    spend(len(mappings) * len(key) // BYTES_PER_STEP)
    return [mapping[key] for mapping in mappings if key in mapping]


def dig(first: Value, second: Value, third: Value, *others: Value) -> Value:
    *path, default, value = first, second, third, *others
    if not all(isinstance(key, str) for key in path):
        raise Failure("the keys must be strings")
    for key in path:
        if not isinstance(value, dict):
            raise Failure(f"cannot look into {noun(value)}")
        if key not in value:
            return default
        value = value[key]
    return value


def deep_copy(value: Value, *, depth: int = 0) -> Value:
    if isinstance(value, list):
        depth = descend(depth)
        spend(len(value))
        return [deep_copy(item, depth=depth) for item in value]
    if isinstance(value, dict):
        depth = descend(depth)
        return type(value)({key: deep_copy(item, depth=depth) for key, item in entries(value)})
    return value


def _merge_into(target: Dict, source: Map, overwrite: bool, depth: int = 0) -> None:
    depth = descend(depth)
    for key, new in entries(source):
        old = target.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            target[key] = inner = old if isinstance(old, Dict) else Dict(entries(old))
            _merge_into(inner, new, overwrite, depth)
        elif overwrite or (not old and new is not None):
            target[key] = new


def merge(target: Map, *sources: Map, overwrite: bool = False) -> Map:
    for source in sources:
        _merge_into(_mutable(target), source, overwrite)
    return target


FUNCTIONS: Table = {
    "dict": new_dict,
    "get": get,
    "hasKey": has_key,
    "set": set_key,
    "unset": unset_key,
    "keys": keys,
    "values": values,
    "pick": pick,
    "omit": omit,
    "pluck": pluck,
    "dig": dig,
    **with_prefix("must", {"deepCopy": deep_copy, "merge": merge, "mergeOverwrite": partial(merge, overwrite=True)}),
}
