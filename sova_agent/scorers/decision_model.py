"""Scores with a LangChain decision model."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.decisions import BaseDecisionModel, ClassifierRequest, Noul

from sova_agent.effects import Steps
from sova_agent.models.structured_output import Usage
from sova_agent.scorers.base import ScoringResult
from sova_agent.state import RetrievedPrinciple
from sova_agent.streaming import call_with_visibility


@dataclass(frozen=True)
class DecisionModelScorer:
    """Asks one binary question for each candidate, all in one request."""

    model: BaseDecisionModel

    def score_steps(
        self, conversation: str, candidates: Sequence[RetrievedPrinciple]
    ) -> Steps[ScoringResult]:
        by_name = {f"rule_{number}": c for number, c in enumerate(candidates, 1)}
        questions = {
            name: Noul(instructions=f"Does this rule apply to the conversation now? {c['text']}")
            for name, c in by_name.items()
        }
        request = ClassifierRequest(state=conversation, questions=questions)
        try:
            response = yield from call_with_visibility(
                "nothing", self.model.invoke, self.model.ainvoke, request
            )
        except Exception as error:  # noqa: BLE001 - a scorer's failure only degrades the step
            # The provider's message may quote the key.
            return ScoringResult({}, error=f"the decision model raised {type(error).__name__}")
        counts = response.usage
        usage = Usage(
            calls=1,
            input_tokens=counts["input_tokens"] if counts else 0,
            output_tokens=counts["output_tokens"] if counts else 0,
        )
        answers = response.nouls
        scores = {
            c["id"]: 100 * answers[name].noul for name, c in by_name.items() if name in answers
        }
        return ScoringResult(scores, usage)
