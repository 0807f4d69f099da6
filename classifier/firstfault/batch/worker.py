"""What a worker does with a job, on this machine or on a node of a Ray cluster."""

import json
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from firstfault.batch.files import open_file, reason
from firstfault.batch.grouping import named_like_a_log
from firstfault.batch.ledger import Result, digest
from firstfault.batch.members import fetch
from firstfault.batch.rows import Job, Row, make_row, shape
from firstfault.errors import FirstfaultError, InputError, NoTextError
from firstfault.normalise.lines import shown_name
from firstfault.read.sources import Log
from firstfault.taxonomy import NONE

if TYPE_CHECKING:
    from firstfault.classifier import Classifier


def label(model: Path | None, job: Job) -> Result:
    classifier = _classifier(model)  # a broken install ends the run; a bad log does not
    try:
        diagnosis = classifier.classify_logs(_logs(job))
    except NoTextError as error:
        is_log = any(named_like_a_log(file.name) for file in job.files)
        return failure(job, str(error)) if is_log else _result(job, None)
    except FirstfaultError as error:
        return failure(job, str(error))
    except Exception as error:
        return failure(job, f"{type(error).__name__}: {reason(error)}")
    is_data = diagnosis.label == NONE and all(file.name.endswith(".json") for file in job.files)
    return _result(job, None if is_data else make_row(job, diagnosis))


def failure(job: Job, error: str) -> Result:
    return _result(job, make_row(job, error=error))


@cache
def _classifier(model: Path | None) -> "Classifier":
    from firstfault.classifier import Classifier  # the main process has no need of the model

    return Classifier(model)


def _logs(job: Job) -> Iterator[Log]:
    archived = []
    for file in job.files:
        name = shown_name(file.name)
        if file.error:
            raise InputError(f"cannot read {name}: {file.error}")
        if file.name in job.held:
            yield Log(name, job.held[file.name].open())
        elif file.position is not None:
            archived.append(file)
        else:
            try:
                with open_file(file) as stream:
                    yield Log(name, stream)
            except OSError as error:
                raise InputError(f"cannot read {name}: {reason(error)}") from error
    for file, member in fetch(sorted(archived, key=lambda file: (file.path, file.position))):
        yield Log(shown_name(file.name), member)


def _result(job: Job, row: Row | None) -> Result:
    return Result(
        job=digest(job.name),
        stamp=job.stamp,
        files=b"".join(digest(file.name) for file in job.files),
        source=job.source,
        label=row["label"] if row else None,
        shape=digest(shape(row)) if row else None,
        row=zlib.compress(json.dumps(row).encode(), 1) if row else None,
    )
