"""The methods of the `policy` suite. All run the same agent, and differ in how it gets rules."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, cast

from langchain_core.messages import BaseMessage, SystemMessage

from sova_agent import Guidance, SovaMiddleware, apply_guidance
from sova_agent.guidance import create_guidance
from sova_agent.pack import Principle
from sova_evals.datasets.conversations import ConversationSample
from sova_evals.datasets.policy import PolicyDataset
from sova_evals.solvers import matching
from sova_evals.solvers.agent_step import SingleStepAgent
from sova_evals.solvers.base import (
    SOVA_METHODS,
    MethodContext,
    MethodFactory,
    Output,
    Solver,
    is_steered,
)

type Context = MethodContext[PolicyDataset]


def format_policy_prompt(system_prompt: str, principles: Iterable[Principle]) -> str:
    """Return `system_prompt` followed by every principle, under its section's heading."""
    lines = [system_prompt, "", "Follow this policy in every reply and tool call."]
    for section, members in groupby(principles, key=lambda principle: principle.section):
        lines += ["", f"## {section}"] if section else [""]
        lines += [f"- {principle.text}" for principle in members]
    return "\n".join(lines).strip()


def create_direct_solver(context: Context) -> Solver[ConversationSample]:
    """Create the solver whose agent is given no policy."""
    agent = _create_agent(context, context.dataset.system_prompt)
    return Solver(lambda sample: agent.run(sample.create_messages()))


def create_prompt_solver(context: Context) -> Solver[ConversationSample]:
    """Create the solver whose agent has the whole policy in its system prompt."""
    stores, system_prompt = context.open_packs(), context.dataset.system_prompt
    agents = {
        key: _create_agent(context, format_policy_prompt(system_prompt, store.get_principles()))
        for key, store in stores.items()
    }
    return Solver(
        lambda sample: agents[sample.pack].run(sample.create_messages()),
        stores=list(stores.values()),
    )


def create_rag_solver(context: Context) -> Solver[ConversationSample]:
    """Create the solver whose agent is given the principles nearest to the conversation."""
    return _add_reply(context, matching.create_rag_solver(context))


def create_oracle_solver(context: Context) -> Solver[ConversationSample]:
    """Create the solver whose agent is given each case's `applies`: the limit for matching."""
    stores = context.open_packs()

    def select_principles(sample: ConversationSample) -> Output:
        store = stores[sample.pack]
        principles = store.get_principles(sample.case.applies)
        return Output(guidance=dict(create_guidance(store.get_manifest(), principles)))

    return _add_reply(context, Solver(select_principles, stores=list(stores.values())))


def create_sova_solver(
    overrides: Mapping[str, Any], context: Context
) -> Solver[ConversationSample]:
    """Create the solver whose agent has `SovaMiddleware`, with `overrides` applied to its mode."""
    config, stores = context.config, context.open_packs(uses_graph=True)
    agents = {
        key: _create_agent(
            context,
            context.dataset.system_prompt,
            SovaMiddleware(
                store,
                context.create_mode(overrides),
                judge=context.judge,
                top_k=config.top_k,
                threshold=config.threshold,
                inline_budget=config.inline_budget,
                verify=config.verify,
            ),
        )
        for key, store in stores.items()
    }
    return Solver(
        lambda sample: agents[sample.pack].run(sample.create_messages()),
        context.format_sova_variant(stores),
        list(stores.values()),
    )


def _create_agent(
    context: Context, system_prompt: str, *middleware: SovaMiddleware
) -> SingleStepAgent:
    tools, max_tokens = context.dataset.tools, context.config.max_tokens
    return SingleStepAgent(context.model, system_prompt, tools, middleware, max_tokens)


def _add_reply(context: Context, matcher: Solver[ConversationSample]) -> Solver[ConversationSample]:
    """Extend a solver that returns guidance with the agent's reply under that guidance."""
    agent, system_prompt = _create_agent(context, ""), context.dataset.system_prompt

    def solve(sample: ConversationSample) -> Output:
        start = time.perf_counter()
        guidance = matcher.solve(sample).guidance
        matching_seconds = time.perf_counter() - start
        system: list[BaseMessage] = [SystemMessage(system_prompt)] if system_prompt else []
        prompt = apply_guidance([*system, *sample.create_messages()], cast(Guidance, guidance))
        output = agent.run(prompt)
        if "first token seconds" in output.measures:
            output.measures["first token seconds"] += round(matching_seconds, 3)
        return output.model_copy(update={"guidance": guidance, "steered": is_steered(guidance)})

    return replace(matcher, solve=solve)


POLICY_METHODS: dict[str, MethodFactory] = {
    "direct": create_direct_solver,
    "prompt": create_prompt_solver,
    "rag": create_rag_solver,
    "oracle": create_oracle_solver,
    **{name: partial(create_sova_solver, overrides) for name, overrides in SOVA_METHODS.items()},
}
