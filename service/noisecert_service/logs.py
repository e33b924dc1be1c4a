"""Logs as one JSON object a line, each with the ids of the request or the job in hand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

_ids: ContextVar[dict[str, str]] = ContextVar("ids")


def start_logging(level: str) -> None:
    """Other libraries log warnings only: below that, they print URLs and credentials."""
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time"))
    handler.addFilter(_add_ids)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("noisecert_service", "noisecert_workers", "noisecert_cli"):
        logging.getLogger(package).setLevel(level.upper())


@contextmanager
def logging_about(**ids: str) -> Iterator[None]:
    token = _ids.set(ids)
    try:
        yield
    finally:
        _ids.reset(token)


def _add_ids(record: logging.LogRecord) -> bool:
    vars(record).update(_ids.get({}))
    return True
