import pytest

from logs import traceback


def test_issues_are_about_the_same_problem_and_one_with_a_fix_leads(classifier):
    issues = classifier.classify_text(traceback("_pickle.UnpicklingError: invalid load key, 'v'.")).similar_issues

    assert {issue.label for issue in issues} == {"checkpoint.corrupt"}
    assert "lfs" in issues[0].fix.lower()


def test_a_missing_module_gets_no_fix_that_installs_another(classifier):
    def fixes(module):
        diagnosis = classifier.classify_text(traceback(f"ModuleNotFoundError: No module named '{module}'"))
        return [issue.fix or "" for issue in diagnosis.similar_issues]

    assert "mamba" in fixes("selective_scan_cuda")[0]
    assert [fix for fix in fixes("our_own_helpers") if "mamba" in fix or "opencv" in fix] == []


@pytest.mark.parametrize(
    "message", ["KeyError: 'text'", "AssertionError", "IndexError: list index out of range", "KeyboardInterrupt"]
)
def test_a_generic_line_matches_nothing(classifier, message):
    assert classifier.classify_text(traceback(message)).similar_issues == []
