"""Grades an agent's next message against a case's `reply` and `tool_calls` checks."""

import re
from collections.abc import Iterator, Mapping

from sova_evals.datasets.conversations import ConversationSample
from sova_evals.graders.base import CaseResult, Grade, Grader, Measurement
from sova_evals.graders.matching import MatchingGrader, measure_matches
from sova_evals.solvers.base import Output

_MATCHING_METRICS = ("recall", "precision", "guidance tokens")
_MESSAGE_METRICS = (
    "reply checks", "required calls", "forbidden calls", "words", "truncated",
    "uncached tokens", "first token seconds",
)  # fmt: skip


class PolicyGrader(Grader[ConversationSample]):
    """Passes a case if its next message passes every check. Matching is reported, not scored.

    Args:
        principle_texts: As for `MatchingGrader`.
    """

    def __init__(self, principle_texts: Mapping[str, str] | None = None) -> None:
        self._matching = MatchingGrader(principle_texts)

    def grade(self, sample: ConversationSample, output: Output) -> Grade:
        reply, tools = sample.case.reply, sample.case.tool_calls
        measures = dict(output.measures)
        if output.guidance is not None:
            measures |= self._matching.grade(sample, output).measures
        expected = sample.case.model_dump_json(
            include={"applies", "reply", "tool_calls"}, exclude_defaults=True
        )
        if output.error:
            return Grade(
                is_unscored=True, failures=[output.error], expected=expected, measures=measures
            )
        called = {call["name"] for call in output.tool_calls}
        text_failures = [
            f"the reply does not match /{pattern}/"
            for pattern in reply.matches
            if not re.search(pattern, output.text, re.IGNORECASE)
        ] + [
            f"the reply must avoid /{pattern}/, and has {match[0]!r}"
            for pattern in reply.avoids
            if (match := re.search(pattern, output.text, re.IGNORECASE))
        ]
        missing = [
            f"the required tool {t} was not called" for t in tools.required if t not in called
        ]
        forbidden = [f"the forbidden tool {t} was called" for t in tools.forbidden if t in called]
        if reply.matches or reply.avoids:
            measures["reply checks"] = float(not text_failures)
        if tools.required:
            measures["required calls"] = float(not missing)
        if tools.forbidden:
            measures["forbidden calls"] = float(bool(forbidden))
        if output.text:
            measures["words"] = len(output.text.split())
        failures = [*text_failures, *missing, *forbidden]
        return Grade(float(not failures), failures=failures, expected=expected, measures=measures)

    def measure(self, result: CaseResult[ConversationSample]) -> Iterator[Measurement]:
        measures = result.results[0].measures
        yield Measurement("expected", result.score)
        if result.case.kind:
            yield Measurement(f"{result.case.kind} cases", result.score)
        yield from (Measurement(m, measures[m]) for m in _MESSAGE_METRICS if m in measures)
        if "selected" in measures:
            yield from (m for m in measure_matches(measures) if m.metric in _MATCHING_METRICS)
