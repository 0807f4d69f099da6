"""What several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from firstfault.errors import FirstfaultError

model_option = click.option(
    "--model",
    type=click.Path(path_type=Path),
    metavar="DIR",
    envvar="FIRSTFAULT_MODEL",
    help="A model bundle to use instead of the shipped one.",
)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional part, so that a missing package is met with the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise FirstfaultError(
            f"this needs the '{extra}' extra ({error.name} is missing): in a checkout, run pip install '.[{extra}]'"
        ) from error
