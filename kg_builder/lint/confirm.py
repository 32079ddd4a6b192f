"""Has a chat model confirm or reject candidate pairs."""

from collections.abc import Callable, Sequence
from typing import Literal

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor
from pydantic import BaseModel

from kg_builder.lint.pairs import CandidatePair
from kg_builder.model_client import CachedModelClient
from sova_agent.effects import MAX_CONCURRENCY
from sova_agent.errors import ReplyError

MAX_CONFIRMATION_CALLS = 200

_INSTRUCTIONS = """\
You compare two rules from one policy. Reply in JSON with "relation", which is one of:
"contradiction": there is a case in which both rules apply and they cannot both be followed
"duplicate": they require the same thing in the same cases
"compatible": anything else, such as rules for different people, tiers or conditions, a rule and \
its stated exception, or two steps of one procedure"""


class PairVerdict(BaseModel):
    """The model's reply for one pair."""

    relation: Literal["contradiction", "duplicate", "compatible"]


def confirm_pairs(
    pairs: Sequence[CandidatePair],
    client: CachedModelClient,
    on_progress: Callable[[int, int], None],
) -> list[bool | None]:
    """Make one call for each of up to `MAX_CONFIRMATION_CALLS` pairs, contradictions first.

    Args:
        pairs: The candidates, most similar first.
        client: Makes the calls.
        on_progress: Called with the number of finished calls, and their total.

    Returns:
        For each pair, whether the model agrees with its `kind`. None if it was over the limit, or
        the reply was invalid.

    Raises:
        ModelError: If the model cannot be reached.
    """

    def confirm_pair(index: int) -> bool | None:
        pair = pairs[index]
        question = f"Rule 1: {pair.first.embedded_text}\n\nRule 2: {pair.second.embedded_text}"
        try:
            verdict = client.request(
                [SystemMessage(_INSTRUCTIONS), HumanMessage(question)], PairVerdict
            )
        except ReplyError:
            return None
        return verdict.relation == pair.kind

    indexes = sorted(
        range(len(pairs)), key=lambda i: (pairs[i].kind == "duplicate", pairs[i].needs_confirmation)
    )[:MAX_CONFIRMATION_CALLS]
    results: list[bool | None] = [None] * len(pairs)
    with ContextThreadPoolExecutor(MAX_CONCURRENCY) as pool:
        for position, result in enumerate(pool.map(confirm_pair, indexes)):
            results[indexes[position]] = result
            on_progress(position + 1, len(indexes))
    return results
