"""Translates klog's flags and config keys, which NFD's manifests use, into a LogConfig."""

import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nfd.daemon import log, values
from nfd.formats.errors import FormatError, nearest
from nfd.formats.yaml import Scalar, Tree

_SEVERITIES = {"INFO": logging.INFO, "WARNING": logging.WARNING, "ERROR": logging.ERROR, "FATAL": logging.FATAL}


def _severity(text: str) -> int:
    return _SEVERITIES.get(text.upper()) or list(_SEVERITIES.values())[max(0, min(3, values.integer(text)))]


def _vmodule(text: str) -> tuple[tuple[str, int], ...]:
    parts = (item.partition("=") for item in values.comma_list(text))
    return tuple((pattern, values.integer(level)) for pattern, _, level in parts)


FLAGS: dict[str, Callable[[str], Any]] = {
    "v": values.integer,
    "vmodule": _vmodule,
    "logtostderr": values.boolean,
    "alsologtostderr": values.boolean,
    "stderrthreshold": _severity,
    "log_dir": str,
    "log_file": str,
    "log_file_max_size": values.integer,
    "skip_headers": values.boolean,
    # These have no effect. They are accepted so that existing manifests start.
    "log_backtrace_at": str,
    "add_dir_header": values.boolean,
    "skip_log_headers": values.boolean,
    "one_output": values.boolean,
    "legacy_stderr_threshold_behavior": values.boolean,
    "alsologtostderrthreshold": _severity,
}
_FLAG_OF_KEY = {name.partition("_")[0] + name.title().partition("_")[2].replace("_", ""): name for name in FLAGS}


def configure(flags: Mapping[str, Any], section: Mapping[str, Tree] | None = None) -> None:
    """Configures logging from the `klog` section of a config and from the flags, which override it."""
    log.configure(_log_config({**_read_section(section or {}), **flags}))


def _read_section(section: Mapping[str, Tree]) -> dict[str, Any]:
    found = {}
    for key, tree in section.items():
        if key not in _FLAG_OF_KEY:
            suggestion = nearest(key, _FLAG_OF_KEY)
            log.warning(
                "ignoring an unknown key under klog", key=key, **({"nearest": suggestion} if suggestion else {})
            )
        elif not isinstance(tree, Scalar):
            raise tree.error(f"klog.{key}: expected a single value")
        elif not tree.is_null:
            try:
                found[_FLAG_OF_KEY[key]] = FLAGS[_FLAG_OF_KEY[key]](tree.text)
            except FormatError as error:
                raise tree.error(f"klog.{key}: {error}") from None
    return found


def _log_config(given: Mapping[str, Any]) -> log.LogConfig:
    file = ""
    if not given.get("logtostderr", True):
        directory = given.get("log_dir")
        file = given.get("log_file") or (str(Path(directory, f"{Path(sys.argv[0]).name}.log")) if directory else "")
    only_severe = file and not given.get("alsologtostderr")
    return log.LogConfig(
        verbosity=given.get("v", 0),
        verbosity_by_file=given.get("vmodule", ()),
        headers=not given.get("skip_headers"),
        file=file,
        file_megabytes=given.get("log_file_max_size", 1800),
        stderr_level=given.get("stderrthreshold", logging.ERROR) if only_severe else logging.INFO,
    )
