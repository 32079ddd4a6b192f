"""The methods of the suites that ask a question. They differ only in the prompt."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig

from sova_agent import Guidance, apply_guidance
from sova_agent.cache import CallCache
from sova_agent.errors import InputError
from sova_agent.guidance import create_guidance
from sova_agent.pack import Pack
from sova_evals.datasets.questions import Question, QuestionDataset
from sova_evals.solvers.base import MethodContext, Output, Solver, is_steered
from sova_evals.solvers.choices import parse_choice
from sova_evals.solvers.generation import AnswerGenerator, append_instructions
from sova_evals.solvers.retrieval import create_dense_retriever, retrieve_guidance
from sova_evals.usage import UsageCallback

type Context = MethodContext[QuestionDataset]

MAX_PROMPT_CHARACTERS = 500_000


class MethodPrompt(NamedTuple):
    """A method's prompt for one question, before the answer format's instructions."""

    messages: list[BaseMessage]
    guidance: Guidance | None = None
    steered: bool = False


def create_question_solver(
    context: Context,
    create_prompt: Callable[[Question, RunnableConfig], MethodPrompt],
    reasoning_steps: str = "",
) -> Solver[Question]:
    """Create a solver that answers the prompts of `create_prompt` with `context.model`.

    Args:
        context: The run's settings and models.
        create_prompt: Takes a question, and the config under which its model calls are counted.
        reasoning_steps: The steps that a reasoning method asks for.

    Returns:
        The solver.
    """
    answer_format, max_tokens = context.dataset.answer_format, context.config.max_tokens

    def solve(question: Question) -> Output:
        usage = UsageCallback()
        run_config = RunnableConfig(callbacks=[usage])
        prompt = create_prompt(question, run_config)
        messages = append_instructions(prompt.messages, answer_format, reasoning_steps)
        generator = AnswerGenerator(context.model, run_config, bool(reasoning_steps), max_tokens)
        text, action = "", None
        if answer_format == "choice":
            text, action = generator.generate_choice(messages)
        elif answer_format == "text":
            text = generator.generate_text(messages)
        guidance = dict(prompt.guidance) if prompt.guidance else None
        return Output(
            text=text, action=action, guidance=guidance, steered=prompt.steered, usage=usage.usage
        )

    return Solver(solve)


def create_direct_solver(context: Context, reasoning_steps: str = "") -> Solver[Question]:
    """Create the solver that uses no pack, and reasons in `reasoning_steps` if they are given."""
    return create_question_solver(
        context, lambda question, _: MethodPrompt(question.create_messages()), reasoning_steps
    )


def create_prompt_solver(context: Context) -> Solver[Question]:
    """Create the solver that has the whole pack in its system message.

    Raises:
        InputError: The pack exceeds `MAX_PROMPT_CHARACTERS`.
    """
    stores = context.open_packs()
    systems = {key: _format_pack(store.load()) for key, store in stores.items()}
    solver = create_question_solver(
        context, lambda q, _: MethodPrompt(q.create_messages(systems[q.pack]), steered=True)
    )
    return replace(solver, stores=list(stores.values()))


def create_rag_solver(context: Context) -> Solver[Question]:
    """Create the solver that is given the `rag_k` principles nearest to the question."""
    config, stores = context.config, context.open_packs()
    packs = {key: store.load() for key, store in stores.items()}
    retrievers = {key: create_dense_retriever(pack) for key, pack in packs.items()}

    def create_prompt(question: Question, _: RunnableConfig) -> MethodPrompt:
        scores = retrievers[question.pack](question.query)
        guidance = retrieve_guidance(packs[question.pack], scores, config.rag_k, config.rag_floor)
        return _apply_guidance(question, guidance)

    solver = create_question_solver(context, create_prompt)
    variant = context.format_retrieval_variant(config.rag_floor)
    return replace(solver, variant=variant, stores=list(stores.values()))


def create_oracle_solver(context: Context) -> Solver[Question]:
    """Create the solver that is given the principle that decides each case.

    Raises:
        InputError: The suite's cases do not name that principle.
    """
    if not all(case.samples[0].principle for case in context.dataset.cases):
        raise InputError(
            f"The method oracle needs each case's principle, which {context.config.suite} does "
            "not name. Use it with mirror, pack, policy or verification."
        )
    stores = context.open_packs()

    def create_prompt(question: Question, _: RunnableConfig) -> MethodPrompt:
        store = stores[question.pack]
        principles = store.get_principles([question.principle or ""])
        return _apply_guidance(question, create_guidance(store.get_manifest(), principles))

    return replace(create_question_solver(context, create_prompt), stores=list(stores.values()))


def create_sova_solver(overrides: Mapping[str, Any], context: Context) -> Solver[Question]:
    """Create the solver that takes guidance from the shipped graph, under mode `overrides`."""
    stores = context.open_packs(uses_graph=True)
    graphs = {key: context.create_guidance_graph(store, overrides) for key, store in stores.items()}

    def create_prompt(question: Question, run_config: RunnableConfig) -> MethodPrompt:
        graph, messages = graphs[question.pack], question.create_messages()
        # As in a live thread, the state holds the previous turn's guidance, at no counted cost.
        previous = graph.invoke({"messages": messages[:-2]}) if question.history else {}
        state = graph.invoke({**previous, "messages": messages}, run_config)
        return _apply_guidance(question, state["guidance"])

    solver = create_question_solver(context, create_prompt)
    variant = context.format_sova_variant(stores)
    return replace(solver, variant=variant, stores=list(stores.values()))


def create_agent_solver(
    context: Context, agent: Runnable[Any, Any], attempt_id: str
) -> Solver[Question]:
    """Create the solver that invokes a caller's agent.

    Args:
        context: The run's settings.
        agent: A graph over `messages`.
        attempt_id: Outputs are cached under it, so that an interrupted run resumes.

    Returns:
        The solver. It raises `InputError` if the agent's state has no `messages`.
    """
    cache = CallCache()

    def solve(question: Question) -> Output:
        key = CallCache.compute_key("agent", attempt_id, question.transcript)
        if stored := cache.get(key):
            return Output.model_validate_json(stored)
        usage = UsageCallback()
        messages = append_instructions(question.create_messages(), context.dataset.answer_format)
        state = agent.invoke(
            {"messages": messages},
            RunnableConfig(callbacks=[usage], configurable={"thread_id": str(uuid.uuid4())}),
        )
        if not isinstance(state, dict) or not state.get("messages"):
            raise InputError("An agent under test must return a state that has `messages`.")
        last = convert_to_messages(state["messages"])[-1]
        text, guidance = last.text if last.type == "ai" else "", state.get("guidance")
        output = Output(
            text=text,
            action=parse_choice(text),
            guidance=guidance,
            steered=is_steered(guidance),
            usage=usage.usage,
        )
        cache.put(key, output.model_dump_json())
        return output

    return Solver(solve)


def _apply_guidance(question: Question, guidance: Guidance) -> MethodPrompt:
    messages = apply_guidance(question.create_messages(), guidance)
    return MethodPrompt(messages, guidance, is_steered(guidance))


def _format_pack(pack: Pack) -> str:
    """Format everything in the pack's source, so that the baseline has what SoVA has."""
    manifest = pack.manifest
    role = "a person who lives" if manifest.stance == "character" else "an assistant that works"
    lines = [f"You are {role} by these principles. Follow them in every answer and choice."]
    lines += [f"- {principle.text}" for principle in pack.principles]
    if manifest.meanings:
        lines.append("Your values:")
        for name, meaning in manifest.meanings.items():
            cue = manifest.cues.get(name)
            lines.append(f"- {name}: {f'when {cue}, choose ' if cue else ''}{meaning}")
    if manifest.priorities:
        lines.append(f"When values pull apart, the earlier wins: {', '.join(manifest.priorities)}.")
    if len(text := "\n".join(lines)) > MAX_PROMPT_CHARACTERS:
        raise InputError(
            f"The pack '{manifest.name}' has over {MAX_PROMPT_CHARACTERS:,} characters, the limit "
            "for the method prompt."
        )
    return text
