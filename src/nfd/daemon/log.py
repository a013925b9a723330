"""Log lines in klog's format, and a ledger that logs a lasting problem only when it starts and when it ends."""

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
class Settings:
    verbosity: int = 0
    verbosity_by_file: tuple[tuple[str, int], ...] = ()
    headers: bool = True
    file: str = ""
    file_megabytes: int = 1800
    stderr_level: int = logging.INFO


_settings = Settings()


def configure(settings: Settings) -> None:
    global _settings
    _settings = settings
    handlers: list[logging.Handler] = [logging.StreamHandler(sys.stderr)]
    handlers[0].setLevel(settings.stderr_level)
    if settings.file:
        from logging.handlers import RotatingFileHandler

        try:
            handlers.append(RotatingFileHandler(settings.file, maxBytes=settings.file_megabytes << 20, backupCount=1))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise UserError(f"cannot open the log file {quote(settings.file)}: {cause}") from None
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
    """A fault of our own, which is the one thing worth a traceback."""
    _logger.error(_line(message, fields), exc_info=cause, stacklevel=2)


def verbose(level: int, message: str, /, **fields: object) -> None:
    if enabled(level, depth=2):
        _write(logging.INFO, message, fields)


def enabled(level: int, depth: int = 1) -> bool:
    """Whether -v, or -vmodule for the caller's file, asks for that much."""
    if level <= _settings.verbosity or not _settings.verbosity_by_file:
        return level <= _settings.verbosity
    name = Path(sys._getframe(depth).f_code.co_filename).stem
    return any(level <= limit and fnmatch.fnmatchcase(name, pattern) for pattern, limit in _settings.verbosity_by_file)


class TransitionLogger:
    """Problems of one sort, each known by a key."""

    def __init__(self, started: str, ended: str) -> None:
        self._started, self._ended = started, ended
        self._open: dict[Hashable, Mapping[str, object]] = {}

    def __len__(self) -> int:
        return len(self._open)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._open

    def start(self, key: Hashable, /, **fields: object) -> None:
        if key not in self._open:
            self._open[key] = fields
            _write(logging.WARNING, self._started, fields)

    def end(self, key: Hashable) -> None:
        if key in self._open:
            _write(logging.INFO, self._ended, self._open.pop(key))

    def replace(self, current: Mapping[Any, Mapping[str, object]]) -> None:
        """These are all the problems that there are now."""
        for key in [key for key in self._open if key not in current]:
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
        if not _settings.headers:
            return record.message
        when = f"{time.strftime('%m%d %H:%M:%S', time.localtime(record.created))}.{int(record.created % 1 * 1e6):06d}"
        return f"{record.levelname[0]}{when} {record.process:7d} {record.filename}:{record.lineno}] {record.message}"
