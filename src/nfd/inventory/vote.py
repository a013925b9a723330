"""When a value is odd among peers, and when it is merely one of several."""

from collections.abc import Mapping

FEWEST_PEERS = 3


def odd_values(counts: Mapping[str, int]) -> set[str]:
    """Given how many nodes have each value.

    Beside a majority, a value is odd if one node has it, or up to a fifth of them; more are a rollout or a second
    build. Without a majority it must be far rarer than the values of nine nodes in ten, as a fourth kernel on one
    node is beside three on thirty each. So serial numbers, which all differ, are never odd.
    """
    total = sum(counts.values())
    if total < FEWEST_PEERS:
        return set()
    if 2 * max(counts.values()) > total:
        return {value for value, count in counts.items() if count <= max(1, total // 5)}
    rare = {
        count
        for count in set(counts.values())
        if 10 * sum(other for other in counts.values() if other >= 5 * count) >= 9 * total
    }
    return {value for value, count in counts.items() if count in rare}
