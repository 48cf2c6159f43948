"""The service's own log, on standard error, as text or as JSON lines."""

import json
import logging
from datetime import UTC, datetime

from urlsift.service.core.settings import Settings
from urlsift.service.core.text import printable


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        # Messages may quote hostile text, which must not forge a line or steer a terminal.
        message = printable(record.message)
        return f"{_time_of(record)} {record.levelname:<7} {message}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time_of(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _time_of(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def configure_logging(settings: Settings) -> None:
    """Log urlsift at the chosen level, and libraries only when they warn.

    Below that level libraries quote addresses, and a webhook's address is a secret.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if settings.log_format == "json" else _TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("urlsift").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
