"""Gathers what a training run learns from: a data folder, labelled logs, taught examples."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from firstfault.chunk.events import Place, event_at
from firstfault.errors import InputError
from firstfault.model.bundle import TAXONOMY
from firstfault.taxonomy import HARMLESS, NONE, Taxonomy, load_taxonomy
from firstfault.teaching import stored_examples
from firstfault_training.examples import Example, example, load_examples
from firstfault_training.labelled_logs import LabelledLog, labelled_logs

_HARMLESS_PER_LOG = 20
_TAUGHT_COPIES = 3


@dataclass(frozen=True)
class Sources:
    data: Path
    logs: Sequence[Path] = ()
    """Labelled sets whose messages are learnt."""
    calibration: Sequence[Path] = ()
    """Labelled sets whose messages are not, so that they show how the model fares on strangers."""
    taught: bool = False
    left_out: Sequence[str] = field(default=())

    def taxonomy_text(self) -> str:
        """The data folder's taxonomy, followed by the taught labels that it lacks."""
        path = self.data / TAXONOMY
        known = read_taxonomy(path)
        new = {each.label: each for each in stored_examples() if each.label not in known} if self.taught else {}
        tables = (
            f'\n["{label}"]\ndescription = "A failure taught at this site."\nphrase = "failed with {label}"\n'
            f'action = "{each.action or "investigate"}"\n'
            f"advice = {json.dumps([*each.advice, *filter(None, [each.url])], ensure_ascii=False)}\n"
            for label, each in new.items()
        )
        return path.read_text(encoding="utf-8-sig") + "".join(tables)

    def examples(self) -> Iterator[Example]:
        found = [*load_examples(self.data)]
        found += (each for folder in self.logs for log in labelled_logs(folder) for each in _examples_in(log))
        # What was taught is a correction, so it replaces any example that says otherwise.
        taught = {each.text: each.label for each in stored_examples()} if self.taught else {}
        yield from (each for each in found if each["label"] not in self.left_out and each["masked"] not in taught)
        for text, label in taught.items():
            words = text.split()
            copies = (" ".join(words[: max(len(words) - dropped, 1)]) for dropped in range(_TAUGHT_COPIES))
            yield from (example(copy, label, masked=copy, hold_out=False) for copy in copies)


def read_taxonomy(path: Path) -> Taxonomy:
    try:
        return load_taxonomy(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; run this in a checkout, or give --data") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a valid taxonomy: {error}") from error


def _examples_in(log: LabelledLog) -> Iterator[Example]:
    """A failed job gives its cause; a healthy one gives its alarming lines, as harmless."""
    job = log.job()
    if log.truth.label == NONE:
        lines = [event for event in job.events if not event.traceback][-_HARMLESS_PER_LOG:]
        yield from (example(event.message, HARMLESS, masked=event.masked) for event in lines)
        return
    stated = [event for event in job.events if log.truth.is_cause(event.sheet.name, event.sheet.line_number(event.row))]
    if not stated and log.truth.places:
        places = (Place(sheet, row) for sheet in job.sheets for row in range(len(sheet)))
        marked = (place for place in places if log.truth.is_cause(place.sheet.name, place.sheet.line_number(place.row)))
        stated = list(filter(None, map(event_at, marked)))
    yield from (example(event.message, log.truth.label, masked=event.masked) for event in stated[-1:])
