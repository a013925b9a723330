"""Validates keys and label values as Kubernetes does. Each `*_problem` function returns the error, or None."""

import re

_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_DNS_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")


def qualified_name_problem(key: str) -> str | None:
    namespace, slash, name = key.rpartition("/")
    if slash and not is_dns_subdomain(namespace):
        return 'the part before "/" must be a lower-case DNS name of at most 253 characters'
    problem = label_value_problem(name) if name else "must not be empty"
    return f"the name {problem}" if problem else None


def label_value_problem(value: str) -> str | None:
    if len(value) > 63:
        return f"has {len(value)} characters, and may have 63"
    if value and not _NAME.fullmatch(value):
        return 'must consist of letters, digits, "-", "_" and ".", and start and end with a letter or digit'
    return None


def is_dns_subdomain(text: str) -> bool:
    return len(text) <= 253 and all(map(_DNS_LABEL.fullmatch, text.split(".")))


def is_under(namespace: str, domain: str) -> bool:
    return namespace == domain or namespace.endswith(f".{domain}")
