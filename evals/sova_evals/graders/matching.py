"""Grades the principles in a step's guidance against `applies` and `not_applies`."""

from collections.abc import Iterator, Mapping
from typing import Any

from sova_agent.text import estimate_tokens
from sova_evals.datasets.conversations import ConversationSample
from sova_evals.graders.base import CaseResult, Grade, Grader, Measurement
from sova_evals.solvers.base import Output

RECALL_CUTOFFS = (1, 3, 5, 10)
_LISTED_COMPETITORS = 5
_RATIOS = {
    "recall": ("matched", "applies"),
    **{f"recall at {k}": (f"ranked in {k}", "applies") for k in RECALL_CUTOFFS},
    "precision": ("matched", "selected"),
    "kept out": ("kept out", "not applies"),
}
"""Each metric's numerator and denominator in `Grade.measures`."""


class MatchingGrader(Grader[ConversationSample]):
    """Reports recall as `expected`. Every pair of a case and a principle is one observation.

    Args:
        principle_texts: The text of each principle by id, to count the tokens of inlined ones.
    """

    def __init__(self, principle_texts: Mapping[str, str] | None = None) -> None:
        self._principle_texts = principle_texts or {}

    def grade(self, sample: ConversationSample, output: Output) -> Grade:
        case, guidance = sample.case, output.guidance or {}
        applies, not_applies = (list(dict.fromkeys(i)) for i in (case.applies, case.not_applies))
        texts = {key: self._principle_texts.get(key, "") for key in guidance.get("inlined", [])}
        texts |= {p["id"]: p["text"] for p in guidance.get("principles", [])}
        ranking = [candidate["id"] for candidate in guidance.get("candidates") or []] or list(texts)
        missing = [principle_id for principle_id in applies if principle_id not in texts]
        unexpected = [principle_id for principle_id in not_applies if principle_id in texts]
        measures: dict[str, float] = {
            "applies": len(applies),
            "not applies": len(not_applies),
            "selected": len(texts),
            "matched": len(applies) - len(missing),
            "kept out": len(not_applies) - len(unexpected),
            "guidance tokens": sum(map(estimate_tokens, texts.values())),
            **{f"ranked in {k}": len(set(applies) & set(ranking[:k])) for k in RECALL_CUTOFFS},
        }
        return Grade(
            score=measures["matched"] / len(applies) if applies else None,
            failures=[
                *(f"{p} was not matched: {_describe_rank(p, guidance)}" for p in missing),
                *(f"{p} must not be matched: {_describe_rank(p, guidance)}" for p in unexpected),
            ],
            expected=f"applies {applies}, not_applies {not_applies}",
            measures=measures,
        )

    def measure(self, result: CaseResult[ConversationSample]) -> Iterator[Measurement]:
        measures = result.results[0].measures
        for metric, value, _ in measure_matches(measures):
            yield Measurement("expected" if metric == "recall" else metric, value)
            if metric == "recall" and result.case.kind:
                yield Measurement(f"{result.case.kind} cases", value)


def measure_matches(measures: Mapping[str, float]) -> Iterator[Measurement]:
    """Expand the counts of a `MatchingGrader` grade into one observation for each principle."""
    for metric, (numerator, denominator) in _RATIOS.items():
        for index in range(int(measures[denominator])):
            yield Measurement(metric, float(index < measures[numerator]))
    yield Measurement("guidance tokens", measures["guidance tokens"])


def _describe_rank(principle_id: str, guidance: Mapping[str, Any]) -> str:
    candidates = guidance.get("candidates") or []
    index = next((i for i, c in enumerate(candidates) if c["id"] == principle_id), None)
    if index is not None:
        reason = f" ({reason})" if (reason := candidates[index].get("reason")) else ""
        score = candidates[index]["score"]
        description = f"it ranked {index + 1} of {len(candidates)} with score {score:g}{reason}"
    elif any(principle["id"] == principle_id for principle in guidance.get("principles", [])):
        return "it is `always`, or a matched principle cites it or has it as an exception"
    elif candidates:
        description = f"it was not among the {len(candidates)} retrieved candidates"
    else:
        return f"nothing was retrieved ({guidance.get('status')}: {guidance.get('reason')})"
    above = [f"{c['id']} ({c['score']:g})" for c in candidates[:index][:_LISTED_COMPETITORS]]
    return f"{description}; ranked above it: {', '.join(above)}" if above else description
