"""The one model of a machine's devices, and the pure logic on it.

`kinds`, `paths` and `identity` say what a device is, where it is, and when two are the same. `inventory` applies them
to a machine's features. Changes, history, baselines and the fleet's commands all read the inventory, so they agree.
"""
