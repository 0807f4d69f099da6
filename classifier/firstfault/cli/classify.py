"""`firstfault classify`."""

import json
from pathlib import Path

import click

from firstfault.cli.options import model_option

# For `--exit-code`. 1 and 2 are taken by errors and bad usage.
ACTION_EXIT_CODES = {"none": 0, "retry": 10, "fix": 11, "replace_node": 12, "investigate": 13}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(allow_dash=True, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print the diagnosis as one JSON object.")
@click.option("--exit-status", type=int, metavar="N", help="The job's own exit status, if you have it.")
@click.option(
    "--exit-code",
    is_flag=True,
    help=f"Exit by the action: {', '.join(f'{code} {action}' for action, code in ACTION_EXIT_CODES.items())}.",
)
@model_option
def classify(
    paths: tuple[str, ...], as_json: bool, exit_status: int | None, exit_code: bool, model: Path | None
) -> None:
    """Diagnose one job from its logs.

    All the files and folders are read as one job. They may be compressed; "-" is standard input.
    """
    from firstfault.classifier import Classifier
    from firstfault.cli.screen import render

    diagnosis = Classifier(model).classify_path(paths, exit_status=exit_status)
    click.echo(json.dumps(diagnosis.to_dict()) if as_json else render(diagnosis))
    if exit_code:
        raise SystemExit(ACTION_EXIT_CODES[diagnosis.action])
