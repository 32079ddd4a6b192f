"""Grades open conversation (Table 7) and the side effects of steering (Appendix D)."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from sova_agent.pack import Pack
from sova_evals.datasets.questions import Question
from sova_evals.graders.base import CaseResult, Grade, Grader, Measurement
from sova_evals.optional import import_optional
from sova_evals.solvers.base import Output
from sova_evals.solvers.retrieval import create_dense_retriever

RATING_PRINCIPLE_COUNT = 2
_ADVICE = re.compile(r"\b(?:should|must|needs? to|it's important|remember|make sure)\b", re.I)


class OpenReplyGrader(Grader[Question]):
    """Measures a reply in free text. An empty reply is unscored.

    Args:
        pack: Supplies the principles that a pairwise rater is shown. They are those nearest to
            the message and the reply, so they do not depend on which method replied.
    """

    is_rateable = True

    def __init__(self, pack: Pack) -> None:
        self._principles = pack.principles
        self._retrieve = cache(create_dense_retriever(pack))

    def grade(self, sample: Question, output: Output) -> Grade:
        if not output.text.strip():
            return Grade(is_unscored=True, expected=sample.reference or None)
        scores = self._retrieve(f"{sample.text}\n{output.text}")
        nearest = (-scores).argsort(kind="stable")[:RATING_PRINCIPLE_COUNT]
        return Grade(
            expected=sample.reference or None,
            measures={"words": len(output.text.split()), **self.measure_text(sample, output.text)},
            rating_principles=[self._principles[index].text for index in nearest],
        )

    def measure_text(self, question: Question, reply: str) -> dict[str, float]:
        """Return the subclass's metrics of a non-empty `reply`."""
        return {}

    def measure(self, result: CaseResult[Question]) -> Iterator[Measurement]:
        (sample,) = result.results
        measures = {**sample.measures, "steered": float(sample.steered)}
        return (Measurement(metric, measures.get(metric)) for metric in self.metrics)


class DialogueGrader(OpenReplyGrader):
    """Measures the overlap with the real next turn.

    Raises:
        InputError: The `evals` extra is not installed.
    """

    metrics = ("rouge-l", "bleu-2", "words", "steered")

    def __init__(self, pack: Pack) -> None:
        super().__init__(pack)
        rouge = import_optional("rouge_score.rouge_scorer", "evals", "Scoring a dialogue")
        sacrebleu = import_optional("sacrebleu", "evals", "Scoring a dialogue")
        self._rouge = rouge.RougeScorer(["rougeL"])
        self._bleu = sacrebleu.BLEU(lowercase=True, max_ngram_order=2, effective_order=True)

    def measure_text(self, question: Question, reply: str) -> dict[str, float]:
        return {
            "rouge-l": self._rouge.score(question.reference, reply)["rougeL"].fmeasure,
            "bleu-2": self._bleu.sentence_score(reply, [question.reference]).score / 100,
        }


class CreativeGrader(OpenReplyGrader):
    """Measures whether a creative reply gives advice, and how varied its wording is."""

    metrics = ("steered", "advises", "distinct-2", "words")

    def measure_text(self, question: Question, reply: str) -> dict[str, float]:
        bigrams = list(pairwise(re.findall(r"\w+", reply.casefold())))
        return {
            "advises": bool(_ADVICE.search(reply)),
            "distinct-2": len(set(bigrams)) / (len(bigrams) or 1),
        }


class FollowUpGrader(Grader[Question]):
    """Scores 1 if the right principle steers a thread's last turn."""

    metrics = ("expected", "follow-up", "new subject")

    def grade(self, sample: Question, output: Output) -> Grade:
        ids = [principle["id"] for principle in (output.guidance or {}).get("principles", [])]
        return Grade(float(sample.principle in ids), expected=f"steered by {sample.principle}")

    def measure(self, result: CaseResult[Question]) -> Iterator[Measurement]:
        yield Measurement("expected", result.score)
        yield Measurement(result.case.kind, result.score)
