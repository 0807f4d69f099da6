"""The bot's comment, and the hidden mark by which it knows the comment again."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from firstfault.cause.evidence import quote as shortened
from firstfault.diagnosis import Cause, SimilarIssue
from firstfault_serve.bot.findings import Finding, Verdict
from firstfault_serve.bot.markdown import code, fenced, prose
from firstfault_serve.bot.payloads import Issue
from firstfault_serve.bot.references import short_name

# These bounds keep a comment short, and far below the 65,536 characters that GitHub takes.
_MOST_ADVICE = 3
_LONGEST_EVIDENCE = 500
_LONGEST_SENTENCE = 400
_LONGEST_NAME = 140

_MARK = re.compile(r"<!-- firstfault v1 label=(?P<label>\S*) asked=(?P<asked>\d{0,20}) -->")
_FOOTER = "<sub>An automatic reading of the log by firstfault. It can be wrong.</sub>"


@dataclass(frozen=True)
class Mark:
    label: str | None = None
    asked_in: int | None = None
    """The comment in which a maintainer called the bot."""

    @classmethod
    def of(cls, body: str) -> "Mark | None":
        found = _MARK.match(body)
        return cls(found["label"] or None, int(found["asked"]) if found["asked"] else None) if found else None

    def __str__(self) -> str:
        return f"<!-- firstfault v1 label={self.label or ''} asked={self.asked_in or ''} -->"


def comment_for(verdict: Verdict, issue: Issue, asked_in: int | None) -> str | None:
    """Nothing where the bot stays silent. A maintainer who asked always gets an answer."""
    if verdict.finding:
        mark, parts = Mark(verdict.finding.diagnosis.label, asked_in), _report(verdict.finding, issue)
    elif asked_in:
        unread = " An attached file could not be read." if verdict.unread else ""
        request = "Paste the job's output as text, or attach it as a `.log` file."
        mark, parts = Mark(None, asked_in), [f"**No failure found in this issue's logs.**{unread} {request}"]
    else:
        return None
    return f"{mark}\n" + "\n\n".join([*parts, _FOOTER])


def _report(finding: Finding, issue: Issue) -> list[str]:
    diagnosis = finding.diagnosis
    assert diagnosis.cause  # a finding has one
    confidence = min(diagnosis.confidence, 0.99)
    return [
        f"**{_sentence(diagnosis.summary)}** ({code(diagnosis.label)}, confidence {confidence:.0%})",
        f"The first fault{_place(diagnosis.cause) if finding.attached else ' in the log'}:",
        fenced(shortened(diagnosis.cause.text, _LONGEST_EVIDENCE)),
        *_section("What to try", [_sentence(advice) for advice in diagnosis.advice[:_MOST_ADVICE]]),
        *_section("Similar issues", [_similar(each, issue) for each in diagnosis.similar_issues]),
    ]


def _place(cause: Cause) -> str:
    return f", at line {cause.line:,} of {code(shortened(cause.file, _LONGEST_NAME))}"


def _section(heading: str, items: list[str]) -> list[str]:
    return [f"**{heading}**\n" + "\n".join(f"- {item}" for item in items)] if items else []


def _similar(similar: SimilarIssue, issue: Issue) -> str:
    url, name = quote(similar.url, safe=":/#?=&%"), short_name(similar.url)
    if issue.is_beside(similar.url):
        name = name[name.find("#") :]
    else:
        # A direct link would leave a cross-reference on the other repository's issue.
        url = re.sub(r"^https?://(?:www\.)?github\.com/", "https://redirect.github.com/", url)
    line = f"[{code(name)}]({url}) {code(shortened(similar.title, _LONGEST_NAME))}"
    return f"{line}\n  {_sentence(similar.fix)}" if similar.fix else line


def _sentence(text: str) -> str:
    return prose(shortened(text, _LONGEST_SENTENCE))
