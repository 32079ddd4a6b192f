"""SoVA as middleware for `create_agent`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import OmitFromInput
from langchain_core.decisions import BaseDecisionModel
from langchain_core.tools import BaseTool
from langgraph.types import Command

from sova_agent.answering import Answerer, Attempt, create_answerer, record_step
from sova_agent.config import DEFAULT_BLOCKED_MESSAGE, AgentConfig, VerificationConfig
from sova_agent.effects import Steps, arun_steps, run_in_thread, run_steps
from sova_agent.embeddings import EmbedderLike
from sova_agent.models import ModelLike, get_context_window, resolve_model
from sova_agent.modes import Mode
from sova_agent.pack import Action
from sova_agent.prompt import build_prompt
from sova_agent.registry import PackRegistry, PackSource
from sova_agent.request import create_steered_request
from sova_agent.resumption import draft_and_review
from sova_agent.scorers.base import Scorer
from sova_agent.state import Guidance, create_schema
from sova_agent.step import Step
from sova_agent.stores import PackLike
from sova_agent.verification.base import CheckFunction, Verifier, VerifyScope

type _Handler = Callable[[ModelRequest[Any]], Any]


class SovaMiddleware(AgentMiddleware[Any, Any]):
    """Matches principles at every model step, and verifies the response before the agent acts.

    The arguments are those of `create_sova`. The default judge is the agent's own model. To use
    several on one agent, give each its own `key`.

    Raises:
        InputError: If an argument is invalid.
        PackError: If a pack does not exist.
    """

    def __init__(
        self,
        pack: PackLike = "everyday",
        mode: str | Mode = "balanced",
        *,
        judge: ModelLike = None,
        base_url: str | None = None,
        top_k: int | None = None,
        threshold: int | None = None,
        packs: PackSource | None = None,
        key: str = "guidance",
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
    ) -> None:
        super().__init__()
        self.key = key
        fields = {key: NotRequired[Annotated[Guidance, OmitFromInput]]}
        self.state_schema = create_schema("SovaState", fields)
        self._config = AgentConfig(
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

    @property
    def name(self) -> str:
        return f"sova_{self.key}"

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        return run_steps(self._run_step(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        return await arun_steps(self._run_step(request, handler))

    def _run_step(
        self, request: ModelRequest[Any], handler: _Handler
    ) -> Steps[ExtendedModelResponse[Any]]:
        model, context = request.model, request.runtime.context
        resolve = self._config.resolve_run_config
        config = yield from run_in_thread(resolve, context, model, get_context_window(model))
        # The request's messages, not the state's: outer middleware may have redacted them.
        step = Step(config, request.messages, request.state.get(self.key))
        answerer = yield from create_answerer(step, request.state["messages"])
        answerer.detector.report_unknown_tools([_get_tool_name(tool) for tool in request.tools])
        drafting = _draft_response(answerer, request, handler)
        if answerer.detector.can_interrupt:
            attempt = yield from draft_and_review(drafting, answerer.review)
        else:
            attempt = yield from drafting
            if attempt.action == "interrupt":  # a rebuild during the step added this action
                attempt = yield from answerer.review(attempt)
        final = answerer.finish(attempt)
        update: dict[str, Any] = {self.key: final.guidance}
        if final.is_replaced and request.response_format is not None:
            update["jump_to"] = "end"  # the agent would otherwise ask for the output again
        response = ModelResponse(final.draft, final.structured_response)
        return ExtendedModelResponse(response, Command(update=update))


def _draft_response(
    answerer: Answerer, request: ModelRequest[Any], handler: _Handler
) -> Steps[Attempt]:
    attempt = Attempt((yield from answerer.step.match()))
    system = [request.system_message] if request.system_message else []
    while True:
        layer = yield from answerer.create_layer(attempt)
        prompt = build_prompt([*system, *request.messages], [layer])
        steered = create_steered_request(request, prompt, layer)
        response = yield from answerer.call_model(handler, handler, steered)
        draft = record_step(response.result, layer, prompt)
        attempt = replace(attempt, draft=draft, structured_response=response.structured_response)
        revision_count = len(attempt.feedback)
        attempt = yield from answerer.verify(attempt)
        if len(attempt.feedback) == revision_count:
            return attempt


def _get_tool_name(tool: BaseTool | dict[str, Any]) -> str:
    return tool.name if isinstance(tool, BaseTool) else str(tool.get("function", tool).get("name"))
