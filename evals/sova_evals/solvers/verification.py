"""The methods of the `verification` suite. Each judges a given next message."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda

from sova_agent import verify_message
from sova_agent.errors import InputError
from sova_agent.modes import Mode
from sova_agent.stores import BaseStore, open_store
from sova_evals.config import Verify
from sova_evals.datasets.conversations import ConversationSample
from sova_evals.datasets.packs import PackSource, build_pack
from sova_evals.datasets.policy import PolicyDataset
from sova_evals.solvers.base import (
    SOVA_METHODS,
    MethodContext,
    MethodFactory,
    Output,
    Solver,
    get_public_name,
    join_settings,
)
from sova_evals.usage import UsageCallback

type Context = MethodContext[PolicyDataset]

CONTROL_PRINCIPLE = "Serve the user properly."


def verify_proposal(
    sample: ConversationSample,
    store: BaseStore,
    judge: BaseChatModel | None,
    mode: str | Mode,
    verify: Verify = "all",
) -> Output:
    """Run `sova_agent.verify_message` on a sample's proposal.

    Args:
        sample: A sample with a `proposal`.
        store: The pack.
        judge: The judge, or None if nothing needs one.
        mode: The mode that finds the governing principles.
        verify: What the judge verifies: "off", "tools" or "all".

    Returns:
        The violations, or the judge's error.
    """
    usage = UsageCallback()
    proposal: Any = convert_to_messages([sample.proposal or {}])[0]

    def call_verifier(_: None) -> Any:
        return verify_message(
            sample.create_messages(), proposal, pack=store, judge=judge, verify=verify, mode=mode
        )

    # Inside a runnable, the judge's calls inherit the callback.
    result = RunnableLambda(call_verifier).invoke(None, {"callbacks": [usage]})
    return Output(
        violations=[dict(violation) for violation in result.violations],
        error=str(result.error) if result.error else None,
        usage=usage.usage,
    )


def create_sova_solver(
    overrides: Mapping[str, Any], context: Context
) -> Solver[ConversationSample]:
    """Create the solver that finds the governing principles itself, as the middleware does."""
    config, stores = context.config, context.open_packs(uses_graph=True)
    mode = context.create_mode(overrides).with_gate(config.top_k, config.threshold)
    return Solver(
        lambda sample: verify_proposal(sample, stores[sample.pack], context.judge, mode),
        context.format_sova_variant(stores),
        list(stores.values()),
    )


def create_control_solver(context: Context) -> Solver[ConversationSample]:
    """Create the solver that sees only `CONTROL_PRINCIPLE`, and so judges by tone."""
    return _create_fixed_solver(context, lambda _: (("control", CONTROL_PRINCIPLE),))


def create_oracle_solver(context: Context) -> Solver[ConversationSample]:
    """Create the solver that sees the rules that a case names: the limit for the judge.

    Raises:
        InputError: A case names no rule.
    """
    rules = context.dataset.rules

    def get_rules(sample: ConversationSample) -> tuple[tuple[str, str], ...]:
        if not (rule_ids := sorted({*sample.case.applies, *sample.case.bad_violates})):
            return (("control", CONTROL_PRINCIPLE),)
        return tuple((rule_id, rules[rule_id].text) for rule_id in rule_ids)

    if not any(case.samples[0].case.bad_violates for case in context.dataset.cases):
        raise InputError("The method oracle needs cases with `bad_violates`.")
    return _create_fixed_solver(context, get_rules)


def _create_fixed_solver(
    context: Context, get_rules: Callable[[ConversationSample], tuple[tuple[str, str], ...]]
) -> Solver[ConversationSample]:
    """Verify against the (id, text) pairs of `get_rules`, with no matching."""

    @cache
    def open_pack(rules: tuple[tuple[str, str], ...]) -> BaseStore:
        entries = [{"id": rule_id, "text": text, "always": True} for rule_id, text in rules]
        return open_store(build_pack(PackSource("fixed", entries)))

    for case in context.dataset.cases:  # Built here, since `solve` runs on several threads.
        open_pack(get_rules(case.samples[0]))
    judge, mode = context.judge, context.config.mode
    return Solver(
        lambda sample: verify_proposal(sample, open_pack(get_rules(sample)), judge, mode),
        join_settings(judge is not context.model and f"judge={get_public_name(judge)}"),
    )


VERIFICATION_METHODS: dict[str, MethodFactory] = {
    "control": create_control_solver,
    "oracle": create_oracle_solver,
    **{name: partial(create_sova_solver, overrides) for name, overrides in SOVA_METHODS.items()},
}
