"""The form of everything under data/."""

import json
import re
from collections import Counter
from pathlib import Path

from firstfault.cause.features import OWN, RELATIONS
from firstfault.normalise.secrets import mask_credentials
from firstfault.taxonomy import load_taxonomy
from firstfault_model import BUNDLE

DATA = Path(__file__).parents[2] / "data"
TAXONOMY = load_taxonomy(DATA / "taxonomy.toml")
FAILURES = set(TAXONOMY) - {"none", "unknown"}
URL = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/(issues|pull|discussions)/\d+")


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


REPORTS = [entry for path in DATA.glob("corpus/*.jsonl") if path.stem != "harmless" for entry in entries(path)]


def test_every_report_is_well_formed():
    for report in REPORTS:
        assert list(report)[:8] == ["url", "title", "state", "label", "problem", "signature", "stack", "fix"], report
        assert list(report)[8:] in ([], ["helps"]), report
        assert not report["fix"] or report.get("helps") in ("most", "some", "few"), report
        assert URL.fullmatch(report["url"]) and report["title"].strip() and report["signature"].strip(), report
        assert report["state"] in ("open", "closed") and report["label"] in FAILURES, report
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", report["problem"]), report
        assert report["stack"] and all(isinstance(name, str) for name in report["stack"]), report
        assert report["fix"] is None or report["fix"].strip(), report
        assert mask_credentials(report["title"]) == report["title"], report


def test_no_report_stands_twice_and_a_problem_has_one_label():
    assert [url for url, count in Counter(report["url"].lower() for report in REPORTS).items() if count > 1] == []
    problems = Counter(problem for problem, _ in {(report["problem"], report["label"]) for report in REPORTS})
    assert [problem for problem, count in problems.items() if count > 1] == []


def test_the_corpus_covers_every_label_and_most_reports_have_a_fix():
    counts = Counter(report["label"] for report in REPORTS)

    assert min(counts[label] for label in FAILURES) >= 15
    assert 2 * sum(bool(report["fix"]) for report in REPORTS) >= len(REPORTS) >= 2500


def test_every_harmless_line_says_where_it_is_from_and_why():
    for entry in entries(DATA / "corpus" / "harmless.jsonl"):
        assert list(entry) == ["url", "signature", "why"] and URL.fullmatch(entry["url"]) and all(entry.values()), entry


def test_there_are_messages_for_every_label():
    assert {path.stem for path in DATA.glob("messages/*.txt")} == FAILURES | {
        "unknown",
        "harmless",
        "wrapper",
        "finished",
    }


def test_every_label_has_advice():
    assert [name for name, label in TAXONOMY.items() if not label.advice] == ["none"]


def test_the_shipped_bundle_has_this_taxonomy():
    assert load_taxonomy(BUNDLE / "taxonomy.toml") == TAXONOMY


def test_the_shipped_ranker_was_fitted_to_todays_features():
    assert json.loads((BUNDLE / "bundle.json").read_text())["features"] == {
        "own": list(OWN),
        "relations": list(RELATIONS),
    }
