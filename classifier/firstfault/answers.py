"""Puts what the steps found into a `Diagnosis`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from firstfault.blame.types import Blame, Finding, Hang
from firstfault.cause import evidence, others
from firstfault.cause.attribution import ranks_of
from firstfault.cause.candidates import Candidate
from firstfault.cause.fault import Fault, Verdict
from firstfault.cause.fingerprint import fingerprint
from firstfault.diagnosis import Action, Alternative, Cause, Diagnosis, Ended, OtherFault
from firstfault.dialects.base import SIGNAL_NAMES, SIGNALS, exit_code
from firstfault.explain import Failure, explain
from firstfault.frames import library_of, own_frame
from firstfault.model.bundle import Bundle
from firstfault.model.guess import guess
from firstfault.normalise.job import JobText
from firstfault.normalise.mask import mask
from firstfault.normalise.quote import quote, quote_rows
from firstfault.normalise.secrets import mask_credentials, mask_path
from firstfault.remarks import about_others, about_reading, about_silence, no_failure
from firstfault.similar.known import KnownIssues
from firstfault.similar.relevance import Situation
from firstfault.taxonomy import NONE, UNKNOWN, Taxonomy
from firstfault.teaching.lessons import Taught
from firstfault.timeline import Timeline
from firstfault.timeline.events import Message
from firstfault.timeline.hosts import short_name
from firstfault.timeline.times import states_day

_LEAST_ALTERNATIVE = 0.01
_MOST_OTHERS = 20
_IN_DOUBT = 0.9
_SURE_ENOUGH_TO_DRAIN = 0.85
_MOST_SURE = 0.99  # of a job without any message: it may still have died without a word


class Answers:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._known_issues = KnownIssues(bundle)

    def diagnosis(
        self,
        text: JobText,
        timeline: Timeline,
        found: Taught,
        blame: Blame,
        taxonomy: Taxonomy,
        exit_status: int | None,
        silent_for: float | None,
    ) -> Diagnosis:
        verdict = found.verdict
        if exit_status == 0 and not verdict.fault:
            blame = replace(blame, hang=Hang())  # whatever its dumps showed, the job went on to finish
        if verdict.fault:
            answer = self._failure(timeline, verdict.candidates, verdict.fault, taxonomy)
        elif exit_status:
            answer = self._failure_by_status(verdict, exit_status)
        else:
            answer = self._no_failure(verdict, exit_status)
        if finding := blame.nodes.finding or blame.hang.finding:
            answer = self._with_finding(answer, finding, taxonomy)
        sentences = [blame.hang.summary or answer.summary]
        sentences += [] if blame.hang.summary else about_others(answer.echoes, blame.hang.suspects, taxonomy)
        sentences += [blame.nodes.summary] if blame.nodes.summary else []
        sentences += about_silence(silent_for) if verdict.fault else []
        sentences += (
            [f"Taught by example {verdict.fault.example_id}."] if verdict.fault and verdict.fault.example_id else []
        )
        return replace(
            _with_nodes(answer, blame),
            summary=" ".join([*sentences, *about_reading(text, healthy=answer.label == NONE)]),
            advice=_advice(answer, blame, taught=bool(verdict.fault and verdict.fault.example_id)),
            suspects=blame.hang.suspects,
            ignored=[*others.survived(verdict.candidates, verdict.fault), *found.ignored()],
            warnings=blame.warnings,
            passed_over=text.passed_over,
            hosts=[mask_credentials(host) for host in timeline.roster.nodes()],
            logged_at=_logged_at(timeline, verdict.fault),
        )

    def _blank(self, label: str, confidence: float, summary: str, ended: Ended, action: Action) -> Diagnosis:
        # No calibration on a few thousand jobs can show certainty.
        stated = min(round(confidence, 3), 0.999)
        return Diagnosis(
            label,
            stated,
            "classifier",
            summary,
            ended,
            action,
            [],
            None,
            [],
            [],
            [],
            [],
            [],
            None,
            self._bundle.version,
        )

    def _no_failure(self, verdict: Verdict, exit_status: int | None) -> Diagnosis:
        ended: Ended = "finished" if exit_status == 0 or others.signed_off(verdict.candidates) else "unclear"
        confidence = verdict.healthy if verdict.candidates else _MOST_SURE
        rivals = {verdict.runner_up: 1 - confidence} if verdict.runner_up and confidence < _IN_DOUBT else {}
        return replace(
            self._blank(NONE, confidence, no_failure(ended), ended, "none"),
            alternatives=_alternatives(rivals, confidence),
        )

    def _failure_by_status(self, verdict: Verdict, exit_status: int) -> Diagnosis:
        """The log shows no fault. Only a signal says anything."""
        name, confidence = UNKNOWN, min(verdict.healthy, _MOST_SURE)
        if signal := SIGNAL_NAMES.get(-exit_code(exit_status)):
            meaning = guess(self._bundle, f"Signal {SIGNALS[signal]} ({signal}) received by the process")
            if self._bundle.taxonomy[meaning.label].role in ("signal", "stop"):
                name, confidence = meaning.label, confidence * meaning.chances[meaning.label]
        said = explain(Failure(name, self._bundle.taxonomy[name], confidence, exit_status=exit_status))
        return replace(self._blank(name, confidence, said.summary, "failed", said.action), advice=said.advice)

    def _failure(
        self, timeline: Timeline, candidates: Sequence[Candidate], fault: Fault, taxonomy: Taxonomy
    ) -> Diagnosis:
        message, process = fault.message, fault.process
        chain, sources = evidence.chain_and_frames(message, timeline.messages)
        frames = [replace(each.frame, file=mask_path(each.frame.file)) for each in sources]
        said = explain(
            Failure(
                fault.name,
                fault.label,
                fault.confidence,
                text=evidence.with_details(message, timeline.messages),
                masked=fault.meaning.masked,
                frames=frames,
                code=quote_rows([each.code for each in sources]),
                chain=[quote(each.text) for each in chain if each is not message],
                before=partial(evidence.rows_before, message),
                place=message.place,
                rank=process.rank,
                other_ranks=len(ranks_of(message) - {process.rank}) if process.rank is not None else 0,
                taught=fault.example_id is not None,
            )
        )
        libraries = list(dict.fromkeys(name for each in frames if (name := library_of(each.file))))
        cause = Cause(
            fault.place.file,
            fault.place.line_number,
            quote(message.text if fault.place == message.place else _text_of_copy(message, fault)),
            process.rank,
            process.location and mask_credentials(process.location),
            _printed_time(timeline, fault),
            evidence.context(message),
            own_frame(frames),
        )
        independent = [self._other_fault(each) for each in others.independent_faults(timeline, candidates, fault)]
        transient = said.action != "retry" or all(action == "retry" for _, action in independent)
        return replace(
            self._blank(
                fault.name, fault.confidence, said.summary, "failed", said.action if transient else "investigate"
            ),
            method=fault.meaning.method,
            advice=said.advice,
            cause=cause,
            echoes=others.echoes(candidates, fault),
            alternatives=_alternatives(fault.rivals, fault.confidence),
            similar_issues=self._known_issues.similar_to(fault.meaning, Situation(said.advice, libraries)),
            fingerprint=None if fault.is_only_a_wrapper else fingerprint(message),
            other_faults=[
                other for other, _ in sorted(independent, key=lambda pair: pair[1] == "retry")[:_MOST_OTHERS]
            ],
            masked=fault.meaning.masked,
            libraries=libraries,
            nearby=evidence.nearby(fault.place),
        )

    def _other_fault(self, message: Message) -> tuple[OtherFault, Action]:
        meaning = guess(self._bundle, mask(message.whole))
        text, label = quote(message.whole.partition("\n")[0], others.BRIEF), self._bundle.taxonomy[meaning.label]
        failure = Failure(meaning.label, label, meaning.chances[meaning.label], text, meaning.masked)
        other = OtherFault(meaning.label, message.place.file, message.place.line_number, text)
        return other, explain(failure).action

    def _with_finding(self, answer: Diagnosis, finding: Finding, taxonomy: Taxonomy) -> Diagnosis:
        """A bundle with a taxonomy of its own may lack the label."""
        name = finding.label if finding.label in taxonomy else answer.label if answer.cause else UNKNOWN
        process, text, cause = finding.process, quote(finding.text), answer.cause
        if finding.file:
            host = process.location and mask_credentials(process.location)
            cause = Cause(finding.file, finding.line, text, process.rank, host, None, text, finding.frame)
        if name == answer.label and not finding.file:
            return replace(answer, confidence=max(answer.confidence, finding.confidence))
        said = explain(Failure(name, taxonomy[name], finding.confidence, text, rank=process.rank))
        found = self._blank(name, finding.confidence, said.summary, "failed", said.action)
        kept = (
            {}
            if finding.file
            else {"fingerprint": answer.fingerprint, "nearby": answer.nearby, "masked": answer.masked}
        )
        echoes = [each for each in answer.echoes if each.label != name]
        return replace(found, advice=said.advice, cause=cause, echoes=echoes, **kept)  # type: ignore[arg-type]


def _advice(answer: Diagnosis, blame: Blame, *, taught: bool) -> list[str]:
    """Once a node is named, how to look for one is left out. A site's own advice stands alone, but for that node."""
    if taught:
        return list(dict.fromkeys([*answer.advice, *blame.nodes.advice]))
    on_hang = [] if blame.nodes.drain else blame.hang.advice
    is_told = blame.hang.summary and on_hang and not blame.nodes.finding
    general = blame.advice or ([] if is_told else answer.advice)
    kept = (each for each in general if not (blame.nodes.bad_hosts and "--exclude=NODE" in each))
    return list(dict.fromkeys([*blame.nodes.advice, *on_hang, *kept]))


def _with_nodes(answer: Diagnosis, blame: Blame) -> Diagnosis:
    """Scripts drain `cause.host` on `replace_node`, so that action needs a broken node, and names it there."""
    bad_hosts = [replace(each, host=mask_credentials(each.host)) for each in blame.nodes.bad_hosts]
    cause = answer.cause
    if not (cause and bad_hosts and blame.nodes.drain and answer.confidence >= _SURE_ENOUGH_TO_DRAIN):
        unsafe = answer.action == "replace_node" or (answer.action == "retry" and bad_hosts)
        return replace(answer, bad_hosts=bad_hosts, action="investigate" if unsafe else answer.action)
    host = bad_hosts[0].host
    ran_there = short_name(cause.host or "") == short_name(host)
    cause = replace(cause, host=host, rank=cause.rank if ran_there and cause.rank is not None else blame.nodes.rank)
    return replace(answer, bad_hosts=bad_hosts, action="replace_node", cause=cause)


def _text_of_copy(message: Message, fault: Fault) -> str:
    """A copy has its own figures. Where the message took in further rows, the copy's row is not all of it."""
    return fault.place.line.text if message.text == message.place.line.text else message.text


def _printed_time(timeline: Timeline, fault: Fault) -> str | None:
    """As printed, with the year that the job's other lines give."""
    message = fault.message
    printed = fault.place.line.time or message.stated_time or (message.section and message.section.stated_time)
    if not printed or printed[:4].isdecimal() or not timeline.date or not states_day(printed):
        return printed or None
    return _iso(fault.place.log.seconds(printed), " ") or printed


def _logged_at(timeline: Timeline, fault: Fault | None) -> str | None:
    if not timeline.date:
        return None
    printed = _printed_time(timeline, fault) if fault else None
    own = fault.place.log.seconds(printed) if fault and printed and states_day(printed) else None
    return _iso(own or timeline.date.timestamp(), "T")


def _iso(seconds: float | None, separator: str) -> str | None:
    return (
        datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat(separator, "seconds") if seconds else None
    )


def _alternatives(chances: dict[str, float], confidence: float) -> list[Alternative]:
    scale = min(1.0, (1 - confidence) / max(sum(chances.values()), 1e-6))
    scaled = {name: chance * scale for name, chance in chances.items()}
    return [Alternative(name, round(chance, 3)) for name, chance in scaled.items() if chance >= _LEAST_ALTERNATIVE]
