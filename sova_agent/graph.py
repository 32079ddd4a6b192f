"""SoVA as a graph.

classify -> retrieve -> community_answer -> gate -> answer -> verify
    \\______________ nothing to match ________/        ^--revise--/
"""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from langchain_core.decisions import BaseDecisionModel
from langchain_core.messages import AnyMessage
from langgraph._internal._constants import CONFIG_KEY_DURABILITY
from langgraph.channels import UntrackedValue
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from sova_agent.config import DEFAULT_BLOCKED_MESSAGE, AgentConfig, VerificationConfig
from sova_agent.context import SovaContext, create_context_schema
from sova_agent.effects import MAX_CONCURRENCY, create_node
from sova_agent.embeddings import EmbedderLike
from sova_agent.errors import InputError
from sova_agent.models import ModelLike, get_context_window, resolve_model
from sova_agent.modes import Mode
from sova_agent.nodes import DRAFT_KEY, PENDING_KEY, STEP_KEY, SovaNodes
from sova_agent.pack import Action
from sova_agent.registry import PackRegistry, PackSource
from sova_agent.scorers.base import Scorer
from sova_agent.state import (
    Candidate,
    CommunityAnswer,
    Guidance,
    Turn,
    create_schema,
    merge_answers,
)
from sova_agent.stores import PackLike
from sova_agent.verification.base import CheckFunction, Verifier, VerifyScope

Graph = CompiledStateGraph[Any, Any, Any, Any]
_STAGE_FIELDS: dict[str, Any] = {
    "turn": Turn,
    "candidates": list[Candidate],
    "answers": Annotated[dict[str, CommunityAnswer], merge_answers],
    "prompt": list[dict[str, str]],
}
_PRIVATE_FIELDS: dict[str, Any] = {
    STEP_KEY: Annotated[Any, UntrackedValue],
    DRAFT_KEY: Annotated[Any, UntrackedValue],
    PENDING_KEY: Any,
}


def create_sova(
    model: ModelLike = None,
    pack: PackLike = "everyday",
    mode: str | Mode = "balanced",
    *,
    base_url: str | None = None,
    judge: ModelLike = None,
    top_k: int | None = None,
    threshold: int | None = None,
    answer: bool = True,
    checkpointer: Checkpointer = None,
    packs: PackSource | None = None,
    window: int | None = None,
    key: str = "guidance",
    steps: bool = False,
    inline_budget: int | None = None,
    scorer: Scorer | BaseDecisionModel | None = None,
    embedder: EmbedderLike | None = None,
    verify: VerifyScope = "off",
    on_violation: Action = "revise",
    max_revisions: int = 2,
    checks: Mapping[str, CheckFunction] | None = None,
    verifier: Verifier | None = None,
    blocked_message: str = DEFAULT_BLOCKED_MESSAGE,
    audit_text: bool = False,
) -> Graph:
    """Create a graph over `messages` that answers in line with a pack's principles.

    Args:
        model: A chat model, `provider:name`, or a bare name with `base_url`. The default is
            `SOVA_MODEL`, and then the embedded model.
        pack: A built-in name, a directory or a store.
        mode: `fast`, `balanced`, `paper`, `paper-global`, `paper-local` or a `Mode`.
        base_url: The server of a model that is given by a bare name.
        judge: The model that scores and verifies. The default is `model`.
        top_k: How many principles pass the gate.
        threshold: The score, from 0 to 100, that a principle needs.
        answer: If false, the graph writes guidance and returns no messages.
        checkpointer: Stores threads.
        packs: The packs that a run's context may name: a mapping, or a function from a name.
        window: The model's context window in tokens. The default is what the model reports.
        key: The state key of the guidance, so that two packs can share a graph.
        steps: Also return each node's output. LangGraph's server streams only what is returned.
        inline_budget: A pack within this many tokens is in the system message whole; 0 never
            inlines. The default is a quarter of `window`, at most 8,000, or 4,000 if unknown.
        scorer: A `Scorer` or a decision model, in place of the mode's scorer.
        embedder: The embedder of a pack that was built with LangChain `Embeddings`.
        verify: What the judge verifies: `off`, `tools` or `all`. Checks always run.
        on_violation: `revise`, `block`, `interrupt` or `record`, unless the principle sets one.
        max_revisions: How many times a step is revised before it is blocked.
        checks: Predicates by principle id. Each takes a `Proposal` and returns True to allow it.
        verifier: A `Verifier`, in place of the judge.
        blocked_message: The text that replaces a blocked reply.
        audit_text: Include message text in audit records.

    Returns:
        The compiled graph.

    Raises:
        InputError: If an argument is invalid.
        PackError: If a pack does not exist.
    """
    if key in (*_STAGE_FIELDS, *_PRIVATE_FIELDS, "messages"):
        raise InputError(f"key='{key}' is a key of SoVA's own state. Choose another name.")
    if not answer and (verify != "off" or checks):
        raise InputError("answer=False leaves nothing to verify. Call `verify_message` instead.")
    config = AgentConfig(
        PackRegistry(pack, packs),
        mode,
        judge=None if judge is None else resolve_model(judge, base_url),
        top_k=top_k,
        threshold=threshold,
        key=key,
        inline_budget=inline_budget,
        scorer=scorer,
        embedder=embedder,
        verification=VerificationConfig(
            verify, on_violation, max_revisions, checks or {}, verifier, blocked_message
        ),
        audit_text=audit_text,
    )
    chat = resolve_model(model, base_url) if answer or model or judge is None else None
    # With answer=False and no `model`, the host's model is unknown, and `chat` is only the judge.
    window = window or (get_context_window(chat) if chat and (answer or model) else None)
    return _compile_graph(SovaNodes(config, chat, window, answer, steps), checkpointer)


def _compile_graph(nodes: SovaNodes, checkpointer: Checkpointer) -> Graph:
    # Without an answer there is no reducer, so a host may keep its messages in any form.
    messages_type = Annotated[list[AnyMessage], add_messages] if nodes.answers else list[Any]
    messages: dict[str, Any] = {"messages": messages_type}
    guidance: dict[str, Any] = {nodes.config.key: NotRequired[Guidance]}
    output = (messages if nodes.answers else {}) | guidance
    output |= _STAGE_FIELDS if nodes.returns_stages else {}
    packs = nodes.config.packs
    builder = StateGraph(
        create_schema("SovaState", messages | guidance | _STAGE_FIELDS | _PRIVATE_FIELDS),
        SovaContext if packs.loader else create_context_schema(packs.named),
        input_schema=create_schema("SovaInput", messages | guidance),
        output_schema=create_schema("SovaOutput", output),
    )
    stages = [nodes.classify, nodes.retrieve, nodes.community_answer, nodes.gate]
    for stage in stages + [nodes.answer, nodes.verify] * nodes.answers:
        builder.add_node(stage.__name__, create_node(stage))
    builder.add_edge(START, "classify")
    builder.add_conditional_edges("classify", nodes.route_after_classify, ["retrieve", "gate"])
    builder.add_conditional_edges(
        "retrieve", nodes.route_after_retrieve, ["community_answer", "gate"]
    )
    builder.add_edge("community_answer", "gate")
    builder.add_edge("gate", "answer" if nodes.answers else END)
    if nodes.answers:
        builder.add_conditional_edges("answer", nodes.route_after_answer, ["verify", END])
        builder.add_conditional_edges(
            "verify", nodes.route_after_verify, ["classify", "answer", "verify", END]
        )
    graph = builder.compile(checkpointer, name="sova")
    graph.stream_channels = [*messages, *guidance, *_STAGE_FIELDS]
    # Each checkpoint holds the whole thread, so by default only the last one of a run is written.
    durability = {CONFIG_KEY_DURABILITY: "exit"}
    return graph.with_config(max_concurrency=MAX_CONCURRENCY, configurable=durability)
