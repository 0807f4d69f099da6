import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from bot.fake_github import REPOSITORY
from bot.reports import DISK_FULL, DISK_FULL_REPORT, OOM_REPORT, report
from firstfault.model.guess import guess
from firstfault.similar import imported
from firstfault.similar.known import KnownIssues
from firstfault.similar.relevance import Situation
from logs import oom, traceback

OWN_BUG = traceback("AttributeError: 'ShardPlanner' object has no attribute 'spill_budget'")


def offered(comment):
    return re.findall(r"- \[`+ ?(\S+) ", comment)


def similar(classifier):
    return [issue.url for issue in classifier.classify_text(oom()).similar_issues]


@pytest.fixture
def index(github, home):
    return imported.path_for(f"{github.web}/{REPOSITORY}")


def test_a_repositorys_own_duplicates_come_first(github, firstfault, preview):
    github.page_size = 2
    github.open_issue(DISK_FULL_REPORT)
    github.open_issue(OOM_REPORT, pull_request={"url": "..."})
    github.open_issue("How do I cite this?")
    earlier = github.open_issue(OOM_REPORT, title=f"`OOM` @octocat with hf_{'aB3' * 11}", state="closed")
    github.open_issue(OOM_REPORT, repository="acme/other")

    result = firstfault("import-issues", REPOSITORY)
    firstfault("import-issues", "acme/other")
    comment = preview(OOM_REPORT)

    assert result.stdout == "acme/trainer: issues read: 3; failures now in the index: 2\n"
    assert offered(comment)[:2] == ["#4", "acme/other#5"]
    assert f"- [`` #4 `OOM` @octocat with [secret] ``]({earlier['html_url']})\n" in comment


def test_a_plain_exception_gets_a_comment_once_it_has_a_duplicate(github, firstfault, deliver, preview):
    first = github.open_issue(report(OWN_BUG))
    firstfault("import-issues", REPOSITORY)

    assert deliver(github.event(first), "--dry-run").stdout == ""
    assert offered(preview(report(OWN_BUG))) == ["#1"]
    assert preview(report(OWN_BUG) + "Same as #1.") == ""


def test_a_message_that_differs_in_its_cause_is_no_duplicate(github, firstfault, classifier):
    stopped = "slurmstepd: error: *** JOB 812 ON gpu-1 CANCELLED AT 2026-03-14T02:50:26 DUE TO {} ***"
    preempted = github.open_issue(report(stopped.format("PREEMPTION")))["html_url"]
    firstfault("import-issues", REPOSITORY)

    def links(cause):
        return [issue.url for issue in classifier.classify_text(stopped.format(cause)).similar_issues]

    assert preempted in links("PREEMPTION")
    assert preempted not in links("TIME LIMIT")


def test_a_private_repositorys_issues_are_offered_only_there(github, firstfault, preview, index):
    github.private = {REPOSITORY}
    github.open_issue(OOM_REPORT)
    firstfault("import-issues", REPOSITORY)

    assert offered(preview(OOM_REPORT))[0] == "#1"
    assert "acme/trainer" not in preview(OOM_REPORT, repository="acme/trainer-docs")
    assert index.stat().st_mode & 0o077 == 0


def test_a_second_import_reads_only_what_changed_and_a_running_process_sees_it(github, firstfault, classifier):
    first, *_ = [github.open_issue(body) for body in (OOM_REPORT, DISK_FULL_REPORT, "Hello", "Hello")]
    assert first["html_url"] not in similar(classifier)
    firstfault("import-issues", REPOSITORY)
    assert similar(classifier)[0] == first["html_url"]

    github.edit(first, body="Never mind.")
    new = github.open_issue(OOM_REPORT)
    result = firstfault("import-issues", f"{github.web}/Acme/Trainer.git")

    assert "issues read: 3; failures now in the index: 2" in result.stdout
    assert [url for url in similar(classifier) if github.web in url] == [new["html_url"]]


def test_an_import_that_runs_out_of_requests_goes_on_next_time(github, firstfault):
    github.page_size = 2
    for _ in range(5):
        github.open_issue(OOM_REPORT)
    github.fail("GET", "after=4", 403, "API rate limit exceeded", {"X-RateLimit-Reset": int(time.time()) + 1770})

    cut = firstfault("import-issues", REPOSITORY)

    assert cut.exit_code == 1
    assert "rate limit is used up: try again in 30 minutes" in cut.stderr
    assert "issues read: 2; failures now in the index: 5" in firstfault("import-issues", REPOSITORY).stdout


def test_a_repository_without_failures_can_be_imported(github, firstfault, classifier):
    before = similar(classifier)
    github.open_issue("Hello")

    for _ in range(2):
        assert "failures now in the index: 0" in firstfault("import-issues", REPOSITORY).stdout
    assert similar(classifier) == before


def test_imported_issues_outlive_the_model_that_read_them(github, firstfault, classifier, index):
    issue = github.open_issue(OOM_REPORT)
    github.open_issue("Hello")
    firstfault("import-issues", REPOSITORY)
    bundle, stored = classifier.bundle, imported.load(index)
    foreign = [each._replace(label="old.label") for each in stored.reports(bundle)]
    imported.save(stored.origin, foreign, replace(bundle, encoder_id="older"))

    best = KnownIssues(bundle).similar_to(guess(bundle, foreign[0].masked), Situation([]))[0]
    firstfault("import-issues", REPOSITORY)

    assert (best.url, best.label) == (issue["html_url"], "memory.gpu_oom")
    assert (imported.load(index).encoder_id, imported.load(index).issues.labels.tolist()) == (
        bundle.encoder_id,
        ["memory.gpu_oom"],
    )


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-100], "damaged"),
        (lambda data: data.replace(b'"format": 2', b'"format": 3'), "has format 3 and this release reads 2"),
    ],
)
def test_an_unreadable_index_is_named_kept_and_stops_no_diagnosis(
    github, firstfault, classifier, index, caplog, spoil, complaint
):
    shipped = similar(classifier)
    issue = github.open_issue(OOM_REPORT)
    firstfault("import-issues", REPOSITORY)
    index.write_bytes(spoiled := spoil(index.read_bytes()))

    assert similar(classifier) == shipped
    assert complaint in caplog.text
    assert complaint in firstfault("import-issues", REPOSITORY).stderr
    assert index.read_bytes() == spoiled

    firstfault("import-issues", REPOSITORY, "--rebuild")
    assert similar(classifier)[0] == issue["html_url"]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("trainer", "OWNER/REPO"), ("acme/..", "OWNER/REPO"), ("acme/missing", "404 Not Found; check the name")],
)
def test_a_wrong_name_gets_one_line(firstfault, home, name, complaint):
    result = firstfault("import-issues", name)

    assert (result.exit_code, result.stderr.count("\n"), list(home.iterdir())) == (1, 1, [])
    assert complaint in result.stderr


@pytest.mark.parametrize("new_encoder", [False, True])
def test_issues_imported_by_the_first_release_open_whole(classifier, home, new_encoder):
    shutil.copytree(Path(__file__).with_name("imported-by-0.1.0"), home / "issues")
    stored = imported.load(imported.path_for("https://github.com/acme/trainer"))
    bundle = replace(classifier.bundle, encoder_id="newer") if new_encoder else classifier.bundle

    reports = stored.reports(bundle)

    assert stored.origin == imported.Origin("https://github.com/acme/trainer", False, "2026-01-01T00:00:04Z")
    assert [(each.url.rpartition("/")[2], each.title, each.label) for each in reports] == [
        ("1", "OOM at step 10", "memory.gpu_oom"),
        ("3", "Saving fails – disk", "storage.disk_full"),
        ("4", "Planner crashes", "code.exception"),
    ]
    for each, log in zip(reports, (oom(), DISK_FULL, OWN_BUG), strict=True):
        meaning = guess(bundle, classifier.classify_text(log).masked)
        assert KnownIssues(bundle).similar_to(meaning, Situation([]))[0].url == each.url
