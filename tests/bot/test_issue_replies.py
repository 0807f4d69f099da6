"""The bot answers what the reporter still needs, and tells the right person."""

import pytest

from bot.reports import DISK_FULL, report
from firstfault.solved import solved_before
from logs import child_failed, job, oom

MISSING = "ModuleNotFoundError: No module named 'flash_attn'"
SHAPES = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x768 and 1024x10)"
ASK = "Please add that rank's traceback"
SITE = "/opt/trainer/lib/python3.12/site-packages"


def two_errors(between):
    return f"First I got\n```\n{MISSING}\n```\n{between}\n```\n{DISK_FULL}```\n"


def raised(message, *files):
    frames = [f'  File "{file}", line {10 + depth}, in step\n    run()' for depth, file in enumerate(files)]
    return report(job("Traceback (most recent call last):", *frames, message))


@pytest.mark.parametrize(
    "between",
    [
        "I installed it, that is fixed. Now I get:",
        "Reinstalling solved that one.\n\nBut then it crashes with this",
        "The import error went away after `pip install`, but there is another problem:",
        "After installing it I get a different error:",
        "UPDATE: sorted that out by reinstalling, but now I get",
        "That one went away after I installed it. New error:",
        "Edit: pip did the trick. Now training dies with",
        "Fixed, thanks. Now getting this:",
    ],
)
def test_a_solved_error_gives_way_to_the_next(preview, between):
    assert "`storage.disk_full`" in preview(two_errors(between))
    assert "`storage.disk_full`" in preview(two_errors(between).replace("```\n", ""))


@pytest.mark.parametrize(
    "between",
    [
        "That is not fixed by reinstalling, and then I get:",
        "This should be fixed in main, but I still see it. Then it fails with:",
        "It hasn't been resolved. Now I get this too:",
        "I haven't figured it out. Now I get this too:",
    ],
)
def test_an_error_that_is_not_solved_is_not_passed_over(between):
    assert solved_before(two_errors(between)) == []


def test_with_no_second_error_the_first_is_answered(preview):
    assert "`memory.gpu_oom`" in preview(report(oom()) + "A smaller batch fixed it, but then I get a worse loss.")


def test_torchruns_summary_alone_gets_one_request_which_the_traceback_replaces(github, deliver):
    issue = github.open_issue(report(child_failed()))
    deliver(github.event(issue), "--label", "{label}")
    deliver(github.event(github.edit(issue, title="Still crashes"), "edited"))
    deliver(github.event(issue, "created", comment=github.comment(issue, "Any news?", "reporter")))
    assert (github.writes, issue["labels"]) == (["POST"], [])
    assert all(words in github.posted[0] for words in (ASK, "--tee 3", "`@record`"))

    deliver(github.event(issue, "created", comment=github.comment(issue, report(oom()), "reporter")))
    deliver(github.event(github.edit(issue, title="Crashes"), "edited"))

    assert github.writes == ["POST", "PATCH"]
    assert "`memory.gpu_oom`" in github.posted[0]


def test_it_does_not_ask_for_what_is_there(github, preview):
    assert ASK not in preview(report(oom() + child_failed()))
    assert ASK not in preview(report(child_failed()) + github.attach("train.log", oom()))
    assert ASK not in preview(report(child_failed(exitcode=-9)))


def test_a_reporters_comment_wakes_no_bot_that_did_not_ask(github, deliver):
    issue = github.open_issue("It crashes.")

    deliver(github.event(issue, "created", comment=github.comment(issue, report(oom()), "reporter")))

    assert github.writes == []


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ([f"{SITE}/trainer/loop.py"], "trainer/loop.py:11"),
        ([f"{SITE}/trainer/loop.py", f"{SITE}/torch/nn/modules/linear.py"], "trainer/loop.py:11"),
        (["/home/me/Trainer/src/trainer/core/loop.py"], "trainer/core/loop.py:11"),
        ([r"C:\venv\Lib\site-packages\trainer\loop.py"], "trainer/loop.py:11"),
    ],
)
def test_a_fault_in_the_repositorys_code_is_pointed_out_to_maintainers(preview, files, place):
    comment = preview(raised(SHAPES, "/home/me/run.py", *files))

    assert f"**For maintainers:** it fails in this repository's code, in `step` at `{place}`" in comment
    assert "What to do" not in comment
    assert "run.py" not in comment


def test_so_is_one_in_a_traceback_that_rich_drew(preview):
    frames = ["/home/me/run.py:3 in <module>", "", "❱ 3 step()", f"{SITE}/trainer/loop.py:11 in step", "", "❱ 11 run()"]
    box = ["╭─── Traceback (most recent call last) ───╮", *(f"│ {row:<76} │" for row in frames), f"╰{'─' * 78}╯"]

    assert "in `step` at `trainer/loop.py:11`" in preview(report(job(*box, SHAPES)))


@pytest.mark.parametrize(
    "files",
    [
        ["/home/me/run.py", f"{SITE}/trainer/loop.py", "/home/me/model.py"],
        ["/home/me/run.py", f"{SITE}/torch/nn/modules/linear.py"],
        ["/home/me/trainer/my_script.py"],
    ],
)
def test_a_fault_in_the_reporters_code_gets_advice(preview, files):
    comment = preview(raised(SHAPES, *files))

    assert ("For maintainers" in comment, "What to do" in comment) == (False, True)


def test_a_plain_exception_in_the_repositorys_code_is_worth_a_comment(preview):
    assert "For maintainers" in preview(raised("NameError: name 'lerning_rate' is not defined", f"{SITE}/trainer/a.py"))


def test_advice_that_is_not_about_code_stays(preview):
    assert "What to do" in preview(raised("OSError: [Errno 28] No space left on device", f"{SITE}/trainer/save.py"))
