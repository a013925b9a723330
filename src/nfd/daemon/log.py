"""Writes structured log lines in klog's format."""

import fnmatch
import json
import logging
import sys
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nfd.formats.errors import UserError, quote

_MAX_VALUE = 4000

_logger = logging.getLogger("nfd")


@dataclass(frozen=True)
class LogConfig:
    verbosity: int = 0
    verbosity_by_file: tuple[tuple[str, int], ...] = ()
    headers: bool = True
    file: str = ""
    file_megabytes: int = 1800
    stderr_level: int = logging.INFO


_config = LogConfig()


def configure(config: LogConfig) -> None:
    global _config
    _config = config
    handlers: list[logging.Handler] = [logging.StreamHandler(sys.stderr)]
    handlers[0].setLevel(config.stderr_level)
    if config.file:
        from logging.handlers import RotatingFileHandler

        try:
            handlers.append(RotatingFileHandler(config.file, maxBytes=config.file_megabytes << 20, backupCount=1))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise UserError(f"cannot open the log file {quote(config.file)}: {cause}") from None
    for handler in handlers:
        handler.setFormatter(_Formatter())
    _logger.handlers = handlers
    _logger.setLevel(logging.INFO)


def info(message: str, /, **fields: object) -> None:
    _write(logging.INFO, message, fields)


def warning(message: str, /, **fields: object) -> None:
    _write(logging.WARNING, message, fields)


def error(message: str, /, **fields: object) -> None:
    _write(logging.ERROR, message, fields)


def crash(message: str, cause: BaseException, /, **fields: object) -> None:
    """Logs an internal error with its traceback."""
    _logger.error(_line(message, fields), exc_info=cause, stacklevel=2)


def verbose(level: int, message: str, /, **fields: object) -> None:
    if enabled(level, depth=2):
        _write(logging.INFO, message, fields)


def enabled(level: int, depth: int = 1) -> bool:
    """Returns whether -v, or -vmodule for the caller's file, enables the level."""
    if level <= _config.verbosity or not _config.verbosity_by_file:
        return level <= _config.verbosity
    name = Path(sys._getframe(depth).f_code.co_filename).stem
    return any(level <= limit and fnmatch.fnmatchcase(name, pattern) for pattern, limit in _config.verbosity_by_file)


class TransitionLogger:
    """Logs a lasting problem, identified by a key, once when it starts and once when it ends."""

    def __init__(self, started: str, ended: str) -> None:
        self._started, self._ended = started, ended
        self._active: dict[Hashable, Mapping[str, object]] = {}

    def __len__(self) -> int:
        return len(self._active)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._active

    def start(self, key: Hashable, /, **fields: object) -> None:
        if key not in self._active:
            self._active[key] = fields
            _write(logging.WARNING, self._started, fields)

    def end(self, key: Hashable) -> None:
        if key in self._active:
            _write(logging.INFO, self._ended, self._active.pop(key))

    def replace(self, current: Mapping[Any, Mapping[str, object]]) -> None:
        """Starts the problems in `current`, and ends all others."""
        for key in [key for key in self._active if key not in current]:
            self.end(key)
        for key, fields in current.items():
            self.start(key, **fields)


def _write(level: int, message: str, fields: Mapping[str, object]) -> None:
    _logger.log(level, _line(message, fields), stacklevel=3)


def _line(message: str, fields: Mapping[str, object]) -> str:
    return " ".join([quote(message, _MAX_VALUE), *(f"{key}={_value(value)}" for key, value in fields.items())])


def _value(value: object) -> str:
    if isinstance(value, int | float | dict | list | tuple):
        return json.dumps(value, default=str, separators=(",", ":"))
    return quote(str(value), _MAX_VALUE)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        if not _config.headers:
            return record.message
        when = f"{time.strftime('%m%d %H:%M:%S', time.localtime(record.created))}.{int(record.created % 1 * 1e6):06d}"
        return f"{record.levelname[0]}{when} {record.process:7d} {record.filename}:{record.lineno}] {record.message}"
