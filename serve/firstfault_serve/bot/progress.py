"""Tells the person who runs the bot what it did."""

import logging

import click

from firstfault.normalise.lines import clean
from firstfault.normalise.secrets import mask_secrets


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Messages hold the names of attached files. On one line, none can pass for a workflow's "::command".
        click.echo(f"firstfault: {mask_secrets(clean(record.getMessage()))}", err=True)


_HANDLER = _StandardError()


def to_standard_error() -> logging.Logger:
    log = logging.getLogger(__package__)
    log.setLevel(logging.INFO)
    log.addHandler(_HANDLER)
    return log
