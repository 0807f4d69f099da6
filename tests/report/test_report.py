import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
from datetime import date, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

import made_up_fleet
from firstfault.cli.main import main
from firstfault.report.chart import Span, chart, usual_span
from firstfault.report.fleet import FleetJob
from firstfault.report.hosts import hosts_of
from firstfault.report.text import share
from logs import child_failed, oom, steps, traceback
from made_up_fleet import BAD, ECC, QUOTA, SITE

RELEASED = Path(__file__).parent.parent / "batch/released"


def on(row, days_ago, **changes):
    return row | {"time": f"{date(2025, 8, 29) - timedelta(days_ago)}T10:00:00", "time_source": "log"} | changes


def broken(host):
    return [{"host": host, "why": "its GPU has an ECC error", "file": "a.log", "line": 1}]


def waited_for(host):
    return [{"rank": 9, "host": host, "why": "it never entered all_reduce", "frame": None}]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.parquet"])
def test_the_page_says_what_fails_and_where(row, report, section, name):
    ooms = [on(row(oom(3), child_failed(3, host=f"node{n}")), n) for n in range(10)]
    bad_gpu = on(row(traceback(ECC, 3), child_failed(3, host="node17")), 9, bad_hosts=broken("node17"))
    result = report([*ooms, *[bad_gpu] * 12, row(steps()), row(error="it is encrypted")], name)

    assert result.output == "Wrote report.html: 22 of 23 jobs failed; 1 more could not be read\n"
    assert re.search(r"gpu.hardware 12 55% .* memory.gpu_oom 10 45%", section("labels"))
    assert 'title="22 Aug 2025: 1 memory.gpu_oom, of 1"' in Path("report.html").read_text()
    assert re.search(
        rf"12 jobs gpu.hardware .* on node17 \(12\) fingerprint {bad_gpu['fingerprint']} {ECC} Fix: .*"
        " 10 jobs memory.gpu_oom 20 Aug 2025 to 29 Aug 2025 on node0, node1, node2 and 7 more",
        section("faults"),
    )
    assert "node17 Shown to be broken in 12 of its 12 jobs. gpu.hardware (12)" in section("hosts")
    assert "/logs/a.log: it is encrypted" in section("errors")


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.parquet"])
def test_the_rows_of_the_first_release_open(report, section, name):
    shutil.copy(RELEASED / name, name)

    assert report(None, name).output == "Wrote report.html: 3 of 4 jobs failed; 1 more could not be read\n"
    assert "since the log has no full date: 2 of 3 failures" in section("time")


def test_a_made_up_fleet_from_its_logs_to_its_verdict(report, section):
    Path("logs").mkdir()
    for name, text in made_up_fleet.logs().items():
        Path("logs", name).write_text(text)
    CliRunner().invoke(main, ["batch", "logs", "-o", "rows.jsonl", "-j", "1"], catch_exceptions=False)
    report(None)

    assert re.findall(r"gpu-\d+(?= Shown| Kept| To blame)", section("hosts")) == [BAD]
    assert f"{BAD} Shown to be broken in 8 of its " in section("hosts")
    assert "Compared: 40 hosts" in section("hosts")
    assert re.match(r"New or rising 7 jobs New storage.disk_full since 2\d Aug 2025", section("rising"))
    assert section("time").endswith("All are dated by their logs' own lines.")


def test_a_card_names_hosts_only_for_the_jobs_that_have_them(row, report, section):
    report([row(oom(3), child_failed(3, host=host)) for host in ("node1", "localhost")] + [row(oom())] * 3)

    assert "2025 on node1, in the 1 job that names a host" in section("faults")
    assert "localhost" not in Path("report.html").read_text()


def test_the_host_that_was_waited_for_is_blamed_unless_its_code_is_at_fault(row, report, section):
    healthy, failed = row(steps()), row(oom(3), child_failed(3, host="waiter"))
    others = [healthy | {"hosts": [f"node{n % 10}"]} for n in range(50)]
    hung = failed | {"suspects": waited_for("staller"), "action": "investigate"}
    report([*others, *[hung] * 6, *[failed | {"suspects": waited_for("coder"), "action": "fix"}] * 6])

    assert re.findall(r"(\w+) Kept the other ranks waiting in 6 of its 6", section("hosts")) == ["staller"]


def test_a_hosts_two_names_count_together_and_one_fault_does_not_stand_out(row, report, section):
    failed = row(traceback(ECC))
    report([failed | {"bad_hosts": broken("N1.cluster")}, *[row(steps(), hosts=["n1", "n2"])] * 3])

    assert "0 hosts are to blame" in section("header")
    assert "too seldom to stand out: 1 host n1 Shown to be broken in 1 of its 4 jobs." in section("hosts")


def ran(host, count, blamed=0):
    made = [FleetJob("a", "gpu.hardware", "", None, False, hosts=(host,)) for _ in range(count)]
    for each in made[:blamed]:
        each.broken = (host,)
    return made


def standing_out(jobs):
    return [host.name for host in hosts_of(jobs) if host.stands_out]


@pytest.mark.parametrize(("nodes", "rate"), [(4, 0.2), (30, 0.05), (100, 0.002)])
def test_chance_alone_rarely_makes_a_host_stand_out_however_busy(nodes, rate):
    chance = random.Random(0)
    sizes = [200, *[15] * nodes]

    def fleet():
        blamed = [sum(chance.random() < rate for _ in range(size)) for size in sizes]
        return [job for n, size in enumerate(sizes) for job in ran(f"n{n}", size, blamed[n])]

    assert sum(bool(standing_out(fleet())) for _ in range(100)) <= 2


def test_one_bad_host_does_not_hide_another():
    usual = [job for n in range(5) for job in ran(f"n{n}", 50, 1)]

    assert standing_out([*usual, *ran("worst", 500, 400), *ran("bad", 50, 10)]) == ["worst", "bad"]


def test_a_broken_host_stands_out_where_healthy_jobs_name_none():
    assert standing_out([*ran("bad", 4, 4), *[FleetJob("a", "none", "", None, False)] * 50]) == ["bad"]


@pytest.fixture
def eight_weeks(row):
    healthy, failed = row(steps()), row(oom())
    return [on(each, day) for day in range(56) for each in (healthy, healthy, failed)]


def test_a_kind_that_began_last_week_leads_the_page_and_has_a_colour(row, report, section, eight_weeks):
    common = [
        on(eight_weeks[2], day, label=f"site.{n}", fingerprint=f"{n}") for n in range(8) for day in range(0, 56, 5)
    ]
    quota = row(traceback(QUOTA.format(n=1)))
    report([*eight_weeks, *common, *(on(quota, day) for day in range(5))])

    assert section("rising").startswith("New or rising 5 jobs New storage.disk_full since 25 Aug 2025 OSError")
    assert "storage.disk_full other" in section("time")


def test_a_rise_is_shown_and_a_busy_week_is_not(report, section, eight_weeks):
    report([*eight_weeks, *eight_weeks[:21] * 5])
    assert section("rising") is None

    report([*eight_weeks, *eight_weeks[2:21:3] * 12])
    assert "91 jobs Rising memory.gpu_oom since 23 Aug 2025, where 35 would be usual" in section("rising")


def test_neither_one_old_log_nor_a_days_copying_distorts_the_chart(row, report, section, eight_weeks):
    copied = row(oom(), time="2025-11-01T09:00:00")
    report([*eight_weeks, on(copied, 1500), on(copied, 3, time_source="file"), *[copied] * 30])

    assert section("time").startswith("Failures each day")
    assert section("time").endswith(
        "since the log has no full date: 1 of 88 failures. Without a date: 30 failures, whose logs have none, and whose"
        " files' times are those of a copy. Long before these: 1 failure."
    )
    assert section("rising") is None


def test_unknown_and_unsure_failures_are_grouped_by_meaning_and_get_no_fix(row, report, section):
    unknown, unsure = {"label": "unknown"}, {"label": "remote.auth", "confidence": 0.55, "advice": ["Log in."]}
    rows = [row(traceback(SITE.format(n=4)), **unknown)] * 3
    rows += [row(traceback("QuorumError: lease of replica group 7 was withdrawn by the lighthouse"), **unsure)] * 2
    rows += [row(traceback("SeatError: licence pool 'sim' has no floating seats left"), **unsure)] * 4
    report([*rows, row(steps(), label="unknown", summary="The job exited with status 3.")])

    assert re.search(
        r"5 jobs of no known kind .* 3× QuorumError.* 2× QuorumError.* --label site.quorum.*"
        r" 4 jobs perhaps remote.auth \(55% sure\) .* SeatError.* --label site.seat.*"
        r" 1 job .* The job exited with status 3. Example: /logs/a.log",
        section("unknown"),
    )
    assert "Log in." not in Path("report.html").read_text()


@pytest.mark.parametrize("kept", ["loose", "archived", "deleted"])
def test_a_groups_command_works_when_it_is_pasted(report, section, kept):
    (logs := Path("it's $HOME")).mkdir()
    for n in range(3):
        (logs / f"slurm-{n}.out").write_text(steps() + traceback(SITE.format(n=n) + " 'a' `b` $(c)"))
    (logs / "slurm-9.out").write_text(oom())
    with tarfile.open(archive := Path(f"{logs}.tar.gz"), "w:gz") as packed:
        packed.add(logs)
    batch = ["batch", str(logs if kept == "loose" else archive), "-o", "rows.jsonl", "-j", "1"]
    CliRunner().invoke(main, batch)
    if kept == "deleted":
        archive.rename("elsewhere")
    report(None)
    command = re.search(r"(?:printf|firstfault teach) .* --label site.quorum", section("faults") + section("unknown"))[
        0
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})
    if kept == "deleted":
        Path("elsewhere").rename(archive)

    assert re.search(r"site.quorum +3 .*memory.gpu_oom +1 ", CliRunner().invoke(main, batch).output, re.DOTALL)


def test_a_runbook_is_linked_beside_the_advice(row, report, section):
    report([row(oom(), advice=["Ask for `more`.", "Or less.", "Runbook: https://wiki.example.com/oom?a=1&b=2"])] * 2)

    assert "Fix: Ask for more. Runbook: https://wiki.example.com/oom?a=1&b=2" in section("faults")
    assert "Or less." in section("faults")
    assert '<a href="https://wiki.example.com/oom?a=1&amp;b=2"' in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("part", "whole", "text"),
    [
        (299, 300, "99.7%"),
        (99_999, 100_000, ">99.9%"),
        (3, 3, "100%"),
        (1, 300, "0.3%"),
        (1, 9000, "<0.1%"),
        (0, 0, "0%"),
    ],
)
def test_a_share_is_all_or_nothing_only_if_it_is(part, whole, text):
    assert share(part, whole) == text


def test_a_fleet_without_failures(row, report, section):
    assert report([row(steps())]).output == "Wrote report.html: 0 of 1 jobs failed\n"
    assert section("labels") == "Failures by label No job failed."


def test_a_fleet_that_could_not_be_read_is_not_called_healthy(row, report, section):
    assert report([row(error="it is encrypted")]).output == "Wrote report.html: no job could be read\n"
    assert "No job could be read" in section("header")
    assert "No job failed" not in Path("report.html").read_text()


def test_it_replaces_a_report_and_no_other_file(row, report):
    assert [report([row(oom())]).exit_code for _ in range(2)] == [0, 0]
    Path("report.html").write_text("<p>mine")

    assert "report.html exists, and is not a report" in report(None).output
    assert Path("report.html").read_text() == "<p>mine"


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_rows_saved_on_windows_give_the_same_page(row, report, name):
    report([row(oom())] * 2, name)
    page = Path("report.html").read_text()
    Path(name).write_text(Path(name).read_text() + "\n", encoding="utf-8-sig", newline="\r\n")

    assert (report(None, name).exit_code, Path("report.html").read_text()) == (0, page)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", None, "cannot read a.jsonl: No such file or directory"),
        ("a.jsonl", "", "a.jsonl has no rows"),
        ("a.jsonl", '{"format": 2}', "a.jsonl has rows of format 2; this release reads 1"),
        ("a.jsonl", '{"label": "none"}', "row 1 of a.jsonl is not as firstfault batch writes it: it has no 'format'"),
        ("a.csv", "a;b\n1;2\n", "row 1 of a.csv is not as firstfault batch writes it: it has no 'source'"),
        ("a.parquet", "text", "row 1 of a.parquet is not as firstfault batch writes it: "),
    ],
)
def test_other_files_get_one_line(report, name, text, message):
    if text is not None:
        Path(name).write_text(text)
    result = report(None, name)

    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert result.output.startswith(f"firstfault: {message}")


@pytest.mark.parametrize(
    ("last", "unit", "columns"),
    [("2025-01-01", "day", 1), ("2025-12-31", "week", 53), ("2027-01-01", "month", 25), ("9999-12-31", "year", 7975)],
)
def test_the_chart_fits_its_span_and_keeps_quiet_spells(last, unit, columns):
    jobs = [FleetJob("a", label, "", day, False) for day in {"2025-01-01", last} for label in "aaaaaaabbbbb"]
    drawn = chart(jobs, usual_span(jobs), ["a"])

    assert (drawn.unit, len(drawn.columns), drawn.columns[-1].counts) == (unit, columns, {"a": 7, "other": 5})
    assert (drawn.span, list(drawn.ticks)) == (Span(date(2025, 1, 1), date.fromisoformat(last)), [0, 5, 10, 15])
