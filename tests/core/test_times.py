from datetime import UTC, datetime

import pytest

from firstfault.read.times import instant, shown_time
from firstfault.timeline.times import moment, states_day

NEAR = datetime(2025, 5, 24, tzinfo=UTC)
FULL = [
    "2025-05-24T13:11:33",
    "2025/05/24 13:11:33 UTC",
    "2025-05-24_13:11:33",
    "2025-May-24 13:11:33",
    "24/May/2025:13:11:33",
    "Sat, 24 May 2025 13:11:33 GMT",
    "May 24, 2025 @ 1:11:33 PM",
    "Sat May 24 13:11:33 UTC 2025",
]
AMBIGUOUS = ["05/24/2025 13:11:33", "24.05.2025 13:11:33", "25/05/24 13:11:33", "05-24 13:11:33"]


@pytest.mark.parametrize("printed", [*FULL, *AMBIGUOUS, "May 24 13:11:33", "13:11:33"])
def test_a_jobs_time_is_read_in_any_form(printed):
    assert moment(printed, NEAR) == datetime(2025, 5, 24, 13, 11, 33, tzinfo=UTC)


@pytest.mark.parametrize("printed", FULL)
def test_a_collectors_time_is_shown_in_one_form(printed):
    assert shown_time(printed) == "2025-05-24 13:11:33"


@pytest.mark.parametrize("printed", AMBIGUOUS)
def test_lines_are_not_ordered_by_a_date_that_can_be_read_in_two_ways(printed):
    assert instant(printed) == instant("13:11:33")


@pytest.mark.parametrize("text", ["step 5 of 7 13:11:33", "elapsed 13:11:33", "1-13:11:33", "2025-05-24"])
def test_other_text_is_no_time(text):
    assert (instant(text), moment(text, NEAR)) == (None, None)


@pytest.mark.parametrize("printed", ["99999999999/1/1 13:11:33", "1/99999999999 13:11:33"])
def test_a_huge_number_is_no_date(printed):
    assert (moment(printed, NEAR), instant(printed), shown_time(printed)) == (None, None, None)


def test_a_clock_alone_states_no_day():
    assert list(map(states_day, ["1:11:33", "13:11:33", "5/4 1:11:33"])) == [False, False, True]
