"""Answers one event. The Action and the webhook both come here."""

import logging
import time
from collections.abc import Sequence

from firstfault.errors import FirstfaultError
from firstfault.taxonomy import UNKNOWN
from firstfault_serve.bot import github
from firstfault_serve.bot.comment import Mark, comment_for
from firstfault_serve.bot.findings import Examiner, Verdict
from firstfault_serve.bot.github import Client, GitHubError
from firstfault_serve.bot.payloads import Comment, Event, Issue

_ATTEMPTS = 3
_MOST_COMMENTS_READ = 10
_LONGEST_LABEL = 50
_NO_MAINTAINER = "only a maintainer can call the bot"

log = logging.getLogger(__name__)


class Bot:
    """`label` is the name of a label to add, in which {label} and {family} stand for the diagnosis's."""

    def __init__(self, examiner: Examiner, label: str | None = None) -> None:
        self._examiner = examiner
        self._template = label
        if "{" in (self._label_for("family.kind") or ""):
            raise FirstfaultError(f"the label {label!r} may hold only {{label}} and {{family}} in braces")
        if any(len(self._label_for(name) or "") > _LONGEST_LABEL for name in examiner.taxonomy):
            raise FirstfaultError(f"the label {label!r} can come to more than GitHub's {_LONGEST_LABEL} characters")

    def preview(self, event: Event) -> str | None:
        """The comment that the event alone calls for, without a word to GitHub's API."""
        assert event.issue
        call = event.comment
        if call and not call.by_a_member:
            log.info("silent: %s", _NO_MAINTAINER)
            return None
        asked_in = call.id if call else None
        verdict = self._examine(event.issue, [call] if call else [], asked_in)
        if not (body := comment_for(verdict, event.issue, asked_in)):
            log.info("silent: %s", verdict.silence)
        return body

    def respond(self, event: Event, client: Client) -> str:
        """Brings the issue's comment up to date, and says what that took."""
        assert event.issue
        call = event.comment
        if call and not (call.by_a_member or client.may_triage(call.user)):
            return f"silent: {_NO_MAINTAINER}"
        # Events come late, twice and out of order, so the issue is read as it stands now.
        issue = client.issue(event.issue.number)
        comments = client.comments(issue.number)
        ours = next(iter(_own(comments, client)), None)
        before = (Mark.of(ours.body) if ours else None) or Mark()
        asked_in = max(call.id if call else 0, before.asked_in or 0) or None
        if issue.locked or (issue.state == "closed" and not (ours or asked_in)):
            return "silent: the issue is closed or locked"
        verdict = self._examine(issue, comments, asked_in)
        if ours and verdict.unread and not verdict.finding and not call:
            return "left the comment as it is: an attachment could not be read"
        self._relabel(client, issue, before.label, verdict.finding.diagnosis.label if verdict.finding else None)
        body = comment_for(verdict, issue, asked_in)
        if not body:
            if ours:
                client.delete_comment(ours)
            return f"{'removed the comment' if ours else 'silent'}: {verdict.silence}"
        if not ours:
            _add_once(client, issue.number, body)
            return "commented"
        if ours.body == body:
            return "the comment is up to date"
        client.edit_comment(ours, body)
        return "updated the comment"

    def _examine(self, issue: Issue, comments: Sequence[Comment], asked_in: int | None) -> Verdict:
        """A call brings in its own text, then what the reporter has added, newest first."""
        if not asked_in:
            return self._examiner.examine(issue)
        call = [each.body for each in comments if each.id == asked_in]
        added = [each.body for each in reversed(comments) if each.user == issue.user and not Mark.of(each.body)]
        texts = list(dict.fromkeys(call + added))[:_MOST_COMMENTS_READ]
        return self._examiner.examine(issue, texts, asked=True)

    def _relabel(self, client: Client, issue: Issue, before: str | None, now: str | None) -> None:
        """Only when the diagnosis changes, so that a label which a maintainer took off stays off."""
        old, new = self._label_for(before), self._label_for(now)
        if old and old != new:
            client.remove_label(issue.number, old)
        if new and old != new:
            client.add_label(issue.number, new)

    def _label_for(self, label: str | None) -> str | None:
        if not self._template or not label or label == UNKNOWN:
            return None
        return self._template.replace("{label}", label).replace("{family}", label.partition(".")[0])


def _own(comments: Sequence[Comment], client: Client) -> list[Comment]:
    """Anyone can copy the mark, so the author counts too."""
    return [
        each for each in comments if Mark.of(each.body) and (each.user.type == "Bot" or each.user.login == client.login)
    ]


def _add_once(client: Client, number: int, body: str) -> None:
    """A POST that failed may have taken effect, and another process may have commented meanwhile."""
    for attempt in range(1, _ATTEMPTS + 1):
        failure = None
        try:
            client.add_comment(number, body)
        except GitHubError as error:
            if error.status and error.status < 500:
                raise
            failure = error
            time.sleep(github.PAUSE_SECONDS * 2**attempt)
        ours = _own(client.comments(number), client)
        for double in ours[1:]:
            client.delete_comment(double)
        if ours or not failure:
            return
        if attempt == _ATTEMPTS:
            raise failure
