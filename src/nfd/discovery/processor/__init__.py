"""Decodes CPUID and HWCAP into a processor's flags and model."""
