"""Runs the evals graph several times: across model sizes, and for all of the paper's tables."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult

import kg_builder
from kg_builder.steps.extract import create_extraction_prompt
from kg_builder.steps.report import create_report_prompt
from sova_agent.errors import InputError
from sova_agent.models import EmbeddedChat
from sova_agent.stores import open_store
from sova_evals.api import run_evaluation
from sova_evals.config import EvalConfig, EvalResources, ProgressCallback
from sova_evals.paper.baselines import REASONING_STEPS
from sova_evals.solvers.base import get_public_name
from sova_evals.solvers.generation import REASONING_TOKENS
from sova_evals.suites import SUITES

_METHODS = ["direct", *REASONING_STEPS, "rag", "sova"]
_ABLATIONS = ["sova-no-kg", "sova-no-community", "sova-no-qfs", "sova-no-ca"]
_METHODS_BY_SUITE = {
    "maslow": _METHODS + _ABLATIONS,
    "plutchik": _METHODS + _ABLATIONS,
    **dict.fromkeys(("aristotle", "values", "mic", "dailydialog", "esconv"), _METHODS),
}
_THEORIES = ("maslow", "plutchik", "aristotle")
_DRY_RUN_CASE_COUNT = 3
_BUILD_REPLY_TOKENS = 120


def compare_model_sizes(
    models: Sequence[BaseChatModel],
    configs: Sequence[EvalConfig],
    resources: EvalResources,
    out: Path,
) -> None:
    """Run each of `configs` with each of `models`, into `out/SUITE-MODEL`."""
    for model in models:
        name = re.sub(r"[^\w.-]+", "_", get_public_name(model).rpartition("/")[2])
        for config in configs:
            directory = out / f"{config.suite}-{name}"
            run_evaluation(config, replace(resources, model=model, out=directory))
        if isinstance(model, EmbeddedChat):
            model.unload()


@dataclass(frozen=True)
class CostEstimate:
    """The predicted cost of one step of a `PaperStudy`."""

    step: str
    cases: int = 0
    calls: float = 0
    tokens: float = 0
    skip_reason: str = ""


class _DryRunModel(BaseChatModel):
    """Returns a fixed reply of realistic length, so that a run's tokens can be counted."""

    @property
    def _llm_type(self) -> str:
        return "dry-run"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        request, text = messages[-1].text, "Action 1"
        if '"score"' in request:
            text = json.dumps({"score": 80, "rule": 1, "advice": "word " * 40})
        elif "Final answer:" in request:
            text = "the " * REASONING_TOKENS + "\nFinal answer: Action 1"
        inputs, outputs = count_tokens_approximately(messages), len(text) // 4
        usage = {"input_tokens": inputs, "output_tokens": outputs, "total_tokens": inputs + outputs}
        reply = AIMessage(text, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class PaperStudy:
    """The paper's tables in `paper` mode, with the theories' packs built by the same model.

    Args:
        resources: The model and data. `pack` is the pack of rules for the dialogues and `values`.
        limit: The number of cases of each suite.
    """

    def __init__(self, resources: EvalResources, limit: int | None) -> None:
        self._resources = resources
        self._configs = [
            EvalConfig(suite=suite, methods=methods, mode="paper", limit=limit)
            for suite, methods in _METHODS_BY_SUITE.items()
        ]

    def estimate_costs(self) -> list[CostEstimate]:
        """Estimate each step with no model call, and drop the suites whose data is missing."""
        estimates = [_estimate_builds(), *map(self._estimate_suite, self._configs)]
        skipped = {estimate.step for estimate in estimates if estimate.skip_reason}
        self._configs = [config for config in self._configs if config.suite not in skipped]
        return estimates

    def run(self, out: Path, progress: ProgressCallback) -> None:
        """Build the packs into `out/packs`, and run each suite into `out/SUITE`."""
        for config in self._configs:
            suite, pack = config.suite, self._resources.pack
            if suite in _THEORIES:
                pack = out / "packs" / suite
                progress(f"building {suite}", 0, 1)
                kg_builder.build(suite, pack, model=self._resources.model)
                progress(f"building {suite}", 1, 1)
            resources = replace(self._resources, pack=pack, out=out / suite, progress=progress)
            run_evaluation(config, resources)

    def _estimate_suite(self, config: EvalConfig) -> CostEstimate:
        model, pack = _DryRunModel(), None if config.suite in _THEORIES else self._resources.pack
        with tempfile.TemporaryDirectory() as directory:
            resources = EvalResources(
                model, data=self._resources.data, pack=pack, out=Path(directory)
            )
            try:
                cases = SUITES[config.suite].load_task(config, resources, model).dataset.cases
                dry_run = config.model_copy(update={"limit": _DRY_RUN_CASE_COUNT})
                summary = run_evaluation(dry_run, resources)
            except InputError as error:
                return CostEstimate(config.suite, skip_reason=str(error))
        costs = {result.label: result for result in summary.results}.values()
        sample_count = sum(len(case.samples) for case in cases)
        calls = sample_count * sum(cost.calls for cost in costs)
        tokens = sample_count * sum(cost.input_tokens + cost.output_tokens for cost in costs)
        return CostEstimate(config.suite, len(cases), calls, tokens)


def _estimate_builds() -> CostEstimate:
    """Return an upper bound: one call for each principle and for each community."""
    prompts: list[list[BaseMessage]] = []
    for pack in (open_store(name).load() for name in _THEORIES):
        by_id = {principle.id: principle for principle in pack.principles}
        prompts += map(create_extraction_prompt, pack.principles)
        prompts += [
            create_report_prompt([by_id[i] for i in c.principles]) for c in pack.communities
        ]
    tokens = sum(count_tokens_approximately(prompt) + _BUILD_REPLY_TOKENS for prompt in prompts)
    return CostEstimate("building the packs", 0, len(prompts), tokens)
