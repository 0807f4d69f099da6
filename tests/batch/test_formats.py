import csv
import json
from pathlib import Path

import datasets
import duckdb
import pandas as pd
import pytest

from firstfault.batch.formats import format_of
from logs import child_failed, job, oom, steps, traceback, watchdog_timeout

LOGS = {"a.log": steps(), "b.log": job(oom(3), watchdog_timeout(0), child_failed(3)), "c.log": ""}
LABELS = ["none", "memory.gpu_oom", None]


def load_dataset(kind, path):
    read = getattr(datasets.Dataset, f"from_{kind}")  # load_dataset itself would report the download to the Hub
    return read(path, cache_dir="cache")


@pytest.mark.parametrize(("suffix", "kind"), [("jsonl", "json"), ("csv", "csv"), ("parquet", "parquet")])
def test_pandas_duckdb_and_datasets_open_it_as_it_is(write, command, suffix, kind):
    write(LOGS)
    command("logs", "-o", path := f"rows.{suffix}")
    frame = getattr(pd, f"read_{kind}")(path, **({"lines": True} if kind == "json" else {}))
    rank = "cause_rank" if kind == "csv" else "cause.rank"

    assert frame["label"].fillna("").tolist() == ["none", "memory.gpu_oom", ""]
    assert duckdb.sql(f"SELECT label, {rank} FROM '{path}'").fetchall() == list(
        zip(LABELS, [None, 3, None], strict=True)
    )
    assert list(load_dataset(kind, path)["label"]) == LABELS


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_every_format_holds_the_same_rows(write, batch, command, name):
    write(LOGS | {"d.log": "-bash: line 1: python: command not found"})
    command("logs", "-o", name)

    assert list(format_of(Path(name)).read(Path(name))) == list(batch().values())


def test_a_long_output_shows_every_type_in_its_first_rows(write, batch):
    write({f"a{n}.log": "step 1\n" for n in range(600)} | LOGS)
    rows = batch()

    assert len(rows) == 603
    assert {"b.log", "c.log"} < set(list(rows)[:5])


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"])
def test_log_text_never_becomes_a_formula(write, batch, text):
    write({"a.log": traceback("ValueError: x")})
    row = batch()["a.log"]
    row["source"] = row["cause"]["text"] = text
    written = format_of(path := Path("rows.csv"))
    written.write(iter([json.dumps(row).encode()]), path)
    [cells] = csv.DictReader(path.read_text().splitlines(keepends=True))

    assert (cells["source"], cells["cause_text"]) == (f"'{text}", f"'{text}")
    assert list(written.read(path)) == [row]
