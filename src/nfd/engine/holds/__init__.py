"""When a change of a Node waits.

A change is disruptive if it removes a key, changes a value or adds a taint. Each has one of three causes:

    Cause      Meaning                                         Held for that cause
    Observed   Its source is as it was, and the node differs   Never, since the old value is false
    Unknown    Something that it may depend on is missing      Until that is back. After a grace period it is declared
    Declared   A rule, a baseline or settings were changed     While a workload uses the key, or beyond the budget

A new label, annotation or resource waits only if it may be false: a cache is stale, or its rule reads an unknown one.

The Node's `record` names the source of each key, and `causes` compares that with the source as it is now. `policy`
applies the table, and has three more holds that concern any cause. `recording` writes the next record.
"""
