"""Scores a batch of communities with one question to the judge, or with retrieval scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import Annotated

from pydantic import BaseModel, Field, create_model

from sova_agent.effects import Steps
from sova_agent.errors import ModelError
from sova_agent.models.structured_output import AtMost, StructuredOutputClient, Usage, sum_usage
from sova_agent.modes import Mode
from sova_agent.pack import Manifest
from sova_agent.paper import prompts, values
from sova_agent.paper.options import parse_dilemma
from sova_agent.state import Candidate, CommunityAnswer, Turn

type Answers = dict[str, CommunityAnswer]

_MAX_VERDICT_TOKENS = 200
_POINTS_PER_LOGIT = 10
_NONE_PRIOR_SCORE = 30
# A judge is overconfident, so its log odds are divided by these.
_MATCH_TEMPERATURE = 5
_RANK_TEMPERATURE = 3


class Verdict(BaseModel):
    score: Annotated[int, Field(ge=0, le=100)]
    rule: int
    advice: Annotated[str, AtMost(500)]


@cache
def _create_verdict_schema(rule_count: int) -> type[Verdict]:
    rule = Annotated[int, Field(ge=0, le=rule_count)]
    return create_model("Verdict", __base__=Verdict, rule=rule)


def combine_scores(log_odds: Mapping[str, float], prior_scores: Sequence[float]) -> list[int]:
    """Combine the judge's choice among rules with their prior scores.

    Args:
        log_odds: By letter, for each rule and for `NONE_LETTER`.
        prior_scores: For each rule, in the order of the letters.

    Returns:
        A score from 0 to 100 for each rule. The best is 50 if it is as likely as "none", and the
        others decay with their distance from it.
    """
    logits = [
        log_odds[letter] + score / _POINTS_PER_LOGIT
        for letter, score in zip(ascii_uppercase, prior_scores, strict=False)
    ]
    best, none = max(logits), log_odds[prompts.NONE_LETTER] + _NONE_PRIOR_SCORE / _POINTS_PER_LOGIT
    confidence = 1 / (1 + math.exp((none - best) / _MATCH_TEMPERATURE))
    return [round(100 * confidence * math.exp((x - best) / _RANK_TEMPERATURE)) for x in logits]


def score_by_retrieval(manifest: Manifest, batch: Sequence[Candidate]) -> Answers:
    """Answer for each community of `batch`, by id, with no model call."""
    return {
        c["id"]: _create_value_answer(c, values.get_prior_score(manifest, c))
        if "role" in c
        else _create_answer({member["id"]: member["score"] for member in c["members"]})
        for c in batch
    }


def _create_answer(scores: dict[str, int]) -> CommunityAnswer:
    best = max(scores.values(), default=0)
    return CommunityAnswer(score=best, scores=scores, advice="", usage=sum_usage([]))


def _create_value_answer(candidate: Candidate, score: int) -> CommunityAnswer:
    return _create_answer({member["id"]: score for member in candidate["members"]})


@dataclass(frozen=True)
class CommunityScorer:
    """Asks the judge the question that suits a batch."""

    manifest: Manifest
    mode: Mode
    judge: StructuredOutputClient

    def score(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[Answers]:
        """Score the communities of one batch with one call.

        Args:
            turn: The step's conversation.
            batch: Candidates with the same `batch`.

        Returns:
            An answer for each, by id. If the call fails, they have retrieval scores and `error`.
        """
        role = batch[0].get("role")
        if self.mode.scorer == "free":
            request = self._score_community(turn, batch[0])
        elif role is None:
            request = self._score_rules(turn, batch)
        elif role == values.CUED_ROLE:
            request = self._score_cues(turn, batch)
        else:
            request = self._score_options(turn, batch[0])
        try:
            answers, usage = yield from request
        except ModelError as error:
            answers = score_by_retrieval(self.manifest, batch)
            usage = getattr(error, "usage", Usage(calls=1, input_tokens=0, output_tokens=0))
            for answer in answers.values():
                answer["error"] = str(error)
        answers[batch[0]["id"]]["usage"] = usage
        return answers

    def _score_rules(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[tuple[Answers, Usage]]:
        ranked = sorted((m for c in batch for m in c["members"]), key=lambda m: -m["score"])
        # A distant principle can still be the best instance of a defined value.
        minimum = 0 if self.manifest.meanings else ranked[0]["score"] - self.mode.reach
        listed = [m for m in ranked[: prompts.MAX_LISTED_RULES] if m["score"] >= minimum]
        conditions = [prompts.extract_condition(member["text"]) for member in listed]
        scores, usage = yield from self._compare(turn, conditions, [m["score"] for m in listed])
        by_id = {member["id"]: score for member, score in zip(listed, scores, strict=True)}
        return {
            c["id"]: _create_answer({m["id"]: by_id.get(m["id"], 0) for m in c["members"]})
            for c in batch
        }, usage

    def _score_cues(self, turn: Turn, batch: Sequence[Candidate]) -> Steps[tuple[Answers, Usage]]:
        names = [candidate["title"] for candidate in batch]
        conditions = [f"When {self.manifest.cues[name]}" for name in names]
        priors = [values.NEUTRAL_SCORE + values.get_priority_bonus(self.manifest, n) for n in names]
        scores, usage = yield from self._compare(turn, conditions, priors)
        pairs = zip(batch, scores, strict=True)
        return {c["id"]: _create_value_answer(c, score) for c, score in pairs}, usage

    def _compare(
        self, turn: Turn, conditions: Sequence[str], prior_scores: Sequence[int]
    ) -> Steps[tuple[list[int], Usage]]:
        prompt = prompts.create_rule_prompt(turn, conditions)
        letters = [*ascii_uppercase[: len(conditions)], prompts.NONE_LETTER]
        log_odds, usage = yield from self.judge.classify_choice(prompt, "rule", letters)
        return combine_scores(log_odds, prior_scores), usage

    def _score_options(self, turn: Turn, candidate: Candidate) -> Steps[tuple[Answers, Usage]]:
        prompt = prompts.create_option_prompt(turn, candidate["rule"])
        numbers = list(range(1, len(parse_dilemma(turn["message"]).options) + 1))
        log_odds, usage = yield from self.judge.classify_choice(prompt, "option", numbers)
        answer = _create_value_answer(candidate, values.get_prior_score(self.manifest, candidate))
        answer["options"] = [round(log_odds[number], 2) for number in numbers]
        return {candidate["id"]: answer}, usage

    def _score_community(self, turn: Turn, candidate: Candidate) -> Steps[tuple[Answers, Usage]]:
        ids = [member["id"] for member in candidate["members"]]
        prompt = prompts.create_community_prompt(turn, candidate)
        schema = _create_verdict_schema(len(ids))
        verdict, usage = yield from self.judge.request_steps(prompt, schema, _MAX_VERDICT_TOKENS)
        chosen_id = ids[max(verdict.rule - 1, 0)]
        # The chosen principle comes first, so that the gate picks it even if every score is 0.
        answer = _create_answer({chosen_id: verdict.score} | {i: 0 for i in ids if i != chosen_id})
        answer["advice"] = verdict.advice
        return {candidate["id"]: answer}, usage
