"""The hardware source tells which device is where, and how it is set up.

It reports none of the machine's serial numbers, GUIDs or MAC addresses, so that equal machines have equal features.
"""

from nfd.discovery.sources.hardware import counters, devices, functions, neighbors, security, system

FEATURES = (
    *functions.FEATURES,
    *devices.FEATURES,
    *counters.FEATURES,
    *system.FEATURES,
    *security.FEATURES,
    neighbors.FEATURE,
)
