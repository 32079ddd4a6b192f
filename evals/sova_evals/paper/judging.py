"""Rates reply pairs with a model. Each pair is shown in both orders, to cancel position bias."""

import json
from contextlib import closing
from functools import partial
from typing import Annotated, Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BeforeValidator, create_model

from sova_agent.errors import ReplyError
from sova_agent.models.structured_output import StructuredOutputClient
from sova_evals.config import ProgressCallback, ignore_progress
from sova_evals.log import EvalLog
from sova_evals.model_cache import with_cache
from sova_evals.paper import ratings
from sova_evals.paper.ratings import DIMENSIONS, ReplyPair, Verdict
from sova_evals.parallel import get_default_concurrency, map_in_parallel
from sova_evals.solvers.base import get_public_name

_FIELDS = {dimension: dimension.split()[-1] for dimension in DIMENSIONS}
_CHOICE: Any = Annotated[Literal["1", "2", "tie"], BeforeValidator(lambda v: str(v).lower())]
_Choices = create_model("Choices", **dict.fromkeys(_FIELDS.values(), _CHOICE))
_INSTRUCTIONS = "\n".join(
    [
        'You compare two replies to a conversation. Reply in JSON, with "1", "2" or "tie" for:',
        *(f'"{_FIELDS[dimension]}": {question}' for dimension, question in DIMENSIONS.items()),
    ]
)


def judge_pairs(
    log: EvalLog,
    model: BaseChatModel,
    concurrency: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> int:
    """Rate the pairs that `model` has not rated, and save the ratings.

    Args:
        log: The log of a suite with open replies.
        model: The judge.
        concurrency: The number of pairs in flight.
        progress: Called after each pair.

    Returns:
        The number of pairs that stay unrated because the judge's reply could not be parsed.

    Raises:
        InputError: `log` holds no pairs.
    """
    rater, client = get_public_name(model), StructuredOutputClient(with_cache(model))
    pairs, unparsed_count = ratings.find_unrated_pairs(log, rater), 0
    concurrency = concurrency or get_default_concurrency(model)
    with closing(map_in_parallel(partial(_rate_pair, client), pairs, concurrency)) as results:
        for count, (pair, verdicts) in enumerate(zip(pairs, results, strict=True), 1):
            if verdicts:
                ratings.save_rating(log, pair, rater, "model", verdicts)
            unparsed_count += not verdicts
            progress("judging", count, len(pairs))
    return unparsed_count


def _rate_pair(client: StructuredOutputClient, pair: ReplyPair) -> dict[str, Verdict] | None:
    if pair.is_identical:
        return dict.fromkeys(DIMENSIONS, 0)
    try:
        first, second = (_request_verdicts(client, pair, order) for order in (True, False))
    except ReplyError:
        return None
    return {name: first[name] if first[name] == second[name] else 0 for name in DIMENSIONS}


def _request_verdicts(
    client: StructuredOutputClient, pair: ReplyPair, candidate_first: bool
) -> dict[str, Verdict]:
    lines = [pair.candidate.question, "", *(f"Principle: {text}" for text in pair.principles)]
    for number, reply in enumerate(pair.get_replies(candidate_first), 1):
        lines.append(f"Reply {number}: {json.dumps(reply, ensure_ascii=False)}")
    prompt = [SystemMessage(_INSTRUCTIONS), HumanMessage("\n".join(lines))]
    choices, _ = client.request(prompt, _Choices, 80)
    return {
        dimension: ratings.parse_verdict(getattr(choices, field), candidate_first)
        for dimension, field in _FIELDS.items()
    }
