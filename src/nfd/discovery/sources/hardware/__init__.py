"""The hardware source tells which device is where, and how it is set up. It makes no label.

It reports no serial number, GUID or MAC address, so that equal machines have equal features.
"""

from nfd.discovery.sources.hardware import counters, devices, functions, security, system

FEATURES = (*functions.FEATURES, *devices.FEATURES, *counters.FEATURES, *system.FEATURES, *security.FEATURES)
