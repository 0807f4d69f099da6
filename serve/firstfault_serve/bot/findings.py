"""Diagnoses an issue, and decides whether the result is worth a comment."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from firstfault import Classifier, Diagnosis, InputError
from firstfault.diagnosis import Frame
from firstfault.model.guess import already_labelled
from firstfault.similar.imported import Origin
from firstfault.similar.known import SHOWN, KnownIssues
from firstfault.similar.relevance import Situation
from firstfault.taxonomy import ECHO_ROLES, UNKNOWN, Taxonomy
from firstfault_serve.bot.attachments import attached_jobs, logs_of
from firstfault_serve.bot.github import Server
from firstfault_serve.bot.own_code import frame_in
from firstfault_serve.bot.page import diagnose_page
from firstfault_serve.bot.payloads import Issue
from firstfault_serve.bot.references import references, short_name

MIN_CONFIDENCE = 0.85

# "feature request", "RFC"
_NO_REPORT = r"(?:feature|feat|enhancement|proposal|rfc|roadmap|question|discussion)s?(?:[ _-]request)?"
# "[Feature]: ...", "[Router][RFC] ...", "Feature request - ...", "feat(api): ..."
_NO_REPORT_TITLE = re.compile(rf"(?:\s*\[[^\]]*\])*?\W*{_NO_REPORT}(?: ?[\]:：】]|\(\w+\):| - )", re.IGNORECASE)
# "question", "type:feature", "kind/feature", "feature request"
_NO_REPORT_LABEL = re.compile(rf"(?:(?:type|kind|t)\W+|new )?\W*{_NO_REPORT}\W*", re.IGNORECASE)
# "Root Cause (first observed failure):", "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"
_TORCHRUN_SUMMARY = re.compile(r"Root Cause \(first observed failure\)|ChildFailedError|\) local_rank: \d|exitcode +:")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    diagnosis: Diagnosis
    attached: bool
    """Whether the cause is in a file, and not in the text."""
    frame: Frame | None = None
    """Where it fails in the repository's own code."""


@dataclass(frozen=True)
class Verdict:
    finding: Finding | None = None
    silence: str = ""
    """Why there is no finding."""
    unread: bool = False
    """Whether an attachment could not be read."""
    needs_traceback: bool = False
    """Whether the issue shows torchrun's summary and no more."""


class Examiner:
    def __init__(self, classifier: Classifier, server: Server, min_confidence: float | None = None) -> None:
        self._classifier = classifier
        self._server = server
        self._min_confidence = MIN_CONFIDENCE if min_confidence is None else min_confidence
        self._known_issues = KnownIssues(classifier.bundle)

    @property
    def taxonomy(self) -> Taxonomy:
        return self._classifier.taxonomy

    def examine(self, issue: Issue, comments: Sequence[str] = (), *, asked: bool = False) -> Verdict:
        """`comments` are read before the issue's body. Where a maintainer has `asked`, any failure is reported."""
        if not asked and (silence := _not_a_report(issue)):
            return Verdict(silence=silence)
        texts = [*comments, issue.body]
        written = "\n".join([*texts, issue.title])
        pasted = (diagnose_page(self._classifier, issue.title, text) for text in texts)
        attached, unread = self._diagnose_attachments(written)
        findings = [Finding(each, False) for each in pasted if each] + [Finding(each, True) for each in attached]
        if not findings:
            return Verdict(silence="it shows no failed log", unread=unread)
        linked = references(f"{issue.html_url}\n{written}", issue.repository)
        findings = [self._in_repository(each, issue, linked) for each in findings]
        if not unread and all(_is_torchrun_summary(each.diagnosis) for each in findings):
            return Verdict(needs_traceback=True)
        # People often paste only a log's end, which shows an echo, and attach the whole.
        best = min(findings, key=lambda each: (bool(self._no_help(each)), self._is_echo(each.diagnosis)))
        silence = "" if asked else self._no_help(best)
        return Verdict(None if silence else best, silence, unread)

    def _in_repository(self, finding: Finding, issue: Issue, linked: set[str]) -> Finding:
        diagnosis = self._with_similar(finding.diagnosis, issue, linked)
        frame = frame_in(issue.repository, diagnosis.cause) if diagnosis.cause else None
        return replace(finding, diagnosis=diagnosis, frame=frame)

    def _no_help(self, finding: Finding) -> str:
        diagnosis = finding.diagnosis
        if diagnosis.label == UNKNOWN:
            return "its log does not show why the job failed"
        if diagnosis.masked.startswith("KeyboardInterrupt"):
            return "the reporter stopped the job with Ctrl-C, and knows it"
        if diagnosis.confidence < self._min_confidence:
            return f"{diagnosis.label} has a confidence of {diagnosis.confidence}, below {self._min_confidence}"
        if self.taxonomy[diagnosis.label].role == "generic" and not (diagnosis.similar_issues or finding.frame):
            return "it shows a plain exception, and no similar issue is known"
        return ""

    def _is_echo(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.label == UNKNOWN or self.taxonomy[diagnosis.label].role in ECHO_ROLES

    def _diagnose_attachments(self, text: str) -> tuple[list[Diagnosis], bool]:
        """One diagnosis for each failed job, and whether a file was left out."""
        diagnoses = []
        problems: list[InputError] = []
        for urls in attached_jobs(text, self._server):
            earlier = len(problems)
            try:
                diagnoses.append(self._classifier.classify_logs(logs_of(urls, self._server, problems.append)))
            except InputError as error:
                problems += [error] if len(problems) == earlier else []
        for problem in problems:
            log.warning("left out an attachment: %s", problem)
        return [diagnosis for diagnosis in diagnoses if diagnosis.cause], bool(problems)

    def _with_similar(self, diagnosis: Diagnosis, issue: Issue, linked: set[str]) -> Diagnosis:
        def may_be_shown(origin: Origin) -> bool:
            public = not origin.private and origin.repository.startswith(f"{self._server.web}/")
            return issue.is_beside(origin.repository) or public

        meaning = already_labelled(self._classifier.bundle, diagnosis.masked, diagnosis.label)
        situation = Situation(diagnosis.advice, [*diagnosis.libraries, issue.repository.partition("/")[2].lower()])
        found = self._known_issues.all_similar_to(meaning, situation, may_be_shown)
        offered = (each for each in found if short_name(each.url).lower() not in linked)
        return replace(
            diagnosis, similar_issues=sorted(offered, key=lambda each: not issue.is_beside(each.url))[:SHOWN]
        )


def _is_torchrun_summary(diagnosis: Diagnosis) -> bool:
    """A summary that names a signal says how the rank ended, and has its own label."""
    return diagnosis.label == UNKNOWN and bool(diagnosis.cause and _TORCHRUN_SUMMARY.search(diagnosis.cause.text))


def _not_a_report(issue: Issue) -> str:
    if issue.user.is_bot:
        return "a bot opened it"
    names = [named.name for named in (*issue.labels, issue.type) if named]
    if _NO_REPORT_TITLE.match(issue.title) or any(map(_NO_REPORT_LABEL.fullmatch, names)):
        return "it is a question or a feature request"
    return ""
