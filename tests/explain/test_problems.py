"""Checks the files in explain/problems."""

import re
from itertools import product
from pathlib import Path
from typing import get_args

import pytest

from firstfault.diagnosis import Action
from firstfault.explain.catalogue import labels_with_problems, problems_of
from firstfault.explain.slots import COMMON
from firstfault.explain.templates import CONDITION, SLOT
from firstfault.explain.texts import search_in
from firstfault.taxonomy import load_taxonomy

TAXONOMY = load_taxonomy(Path(__file__).parents[2] / "data" / "taxonomy.toml")
each_label = pytest.mark.parametrize("label", sorted(labels_with_problems()))


@each_label
def test_lines_use_known_labels_slots_and_actions(label):
    problems, see_also = problems_of(label)

    assert label in TAXONOMY and set(see_also) <= labels_with_problems()
    for problem in problems:
        patterns = (*problem.slots, *problem.nearby_slots, *problem.earlier_slots, *problem.trace_slots)
        own = {name for pattern in patterns for name in re.compile(pattern).groupindex}
        lines = [*problem.sentence, *problem.advice, *problem.action]
        assert problem.examples or problem.when, problem.name
        conditions = " ".join([problem.when, *(found[1] for line in lines if (found := CONDITION.match(line)))])
        used = {*re.findall(r"\w+", conditions), *(name for line in lines for name, _ in SLOT.findall(line))}
        assert used <= own | COMMON, problem.name
        assert {CONDITION.sub("", line) for line in problem.action} <= set(get_args(Action)), problem.name
        assert all(line.count("`") % 2 == 0 for line in lines), problem.name


@each_label
def test_a_retry_needs_evidence_in_the_message(label):
    assert all(problem.when for problem in problems_of(label)[0] if any("retry" in line for line in problem.action))


@each_label
def test_each_example_is_taken_for_its_problem_and_gets_its_advice(label, explain):
    engine = "/venv/lib/python3.12/site-packages/vllm/worker.py:9 step"
    wrong = []
    for problem in problems_of(label)[0]:
        for example in problem.examples:
            found = explain(label, example, *[engine] * ("vllm" in problem.when), label=TAXONOMY[label])
            if found.problem != problem.name or found.advice == TAXONOMY[label].advice:
                wrong.append((problem.name, found.problem, example))

    assert wrong == []


@each_label
def test_the_quick_search_finds_what_the_pattern_does(label):
    for problem in problems_of(label)[0]:
        for pattern, example in product([*problem.slots, *problem.nearby_slots], problem.examples):
            found = re.search(pattern, example)
            for name in re.compile(pattern).groupindex:
                assert search_in(pattern, name, example) == (found and found[name]), (pattern, example)
