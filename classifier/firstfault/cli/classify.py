"""`firstfault classify`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from firstfault.cli.options import model_option, notify_option, warn
from firstfault.loading import classifier_for

if TYPE_CHECKING:
    from firstfault.diagnosis import Diagnosis

# For `--exit-code`. 1 and 2 are taken by errors and bad usage.
ACTION_EXIT_CODES = {"none": 0, "retry": 10, "fix": 11, "replace_node": 12, "investigate": 13}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "markdown"]), help="How to print it.  [default: text]"
)
@click.option("--json", "as_json", is_flag=True, help="Short for --format json: one JSON object.")
@click.option("--exit-status", type=int, metavar="N", help="The job's own exit status, if you have it.")
@click.option(
    "--exit-code",
    is_flag=True,
    help=f"Exit by the action: {', '.join(f'{code} {action}' for action, code in ACTION_EXIT_CODES.items())}.",
)
@notify_option
@model_option
def classify(
    paths: tuple[str, ...],
    form: str | None,
    as_json: bool,
    exit_status: int | None,
    exit_code: bool,
    notify: tuple[str, ...],
    model: Path | None,
) -> None:
    """Diagnose one job from its logs.

    All the files and folders are read as one job. They may be compressed; "-" is standard input.
    """
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} contradict each other")
    diagnosis = classifier_for(model, lazy=True).classify_path(paths, exit_status=exit_status)
    click.echo(_formatted(diagnosis, "json" if as_json else form))
    if notify:
        from firstfault.notify import Notifier

        Notifier(notify, warn).send(diagnosis, job=" ".join(path for path in paths if path != "-"))
    if exit_code:
        raise SystemExit(ACTION_EXIT_CODES[diagnosis.action])


def _formatted(diagnosis: "Diagnosis", form: str | None) -> str:
    if form == "json":
        return json.dumps(diagnosis.to_dict())
    if form == "markdown":
        from firstfault import markdown

        return markdown.render(diagnosis)
    from firstfault.cli import screen

    return screen.render(diagnosis)
