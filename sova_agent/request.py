"""A model request that keeps its principles when inner middleware rewrites it."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage, SystemMessage

from sova_agent.messages import has_guidance
from sova_agent.prompt import Layer, build_prompt, extend_system_message


class SteeredRequest(ModelRequest[Any]):
    """Restores the system text and the guidance after an `override` that drops them."""

    layers: Sequence[Layer] = ()

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request = super().override(**overrides)
        system: BaseMessage = request.system_message or SystemMessage("")
        messages: Sequence[BaseMessage] = request.messages
        had_guidance = any(map(has_guidance, self.messages))
        if had_guidance and not any(map(_has_guidance_text, messages)):
            system, *messages = build_prompt([system, *messages], self.layers)
        system = extend_system_message(system, [layer.context["system"] for layer in self.layers])
        return _copy_request(request, [system, *messages], self.layers)


def create_steered_request(
    request: ModelRequest[Any], prompt: Sequence[BaseMessage], layer: Layer
) -> SteeredRequest:
    """Return `request` with `prompt`, whose first message is the system message."""
    outer_layers = request.layers if isinstance(request, SteeredRequest) else ()
    return _copy_request(request, prompt, [*outer_layers, layer])


def _copy_request(
    request: ModelRequest[Any], prompt: Sequence[BaseMessage], layers: Sequence[Layer]
) -> SteeredRequest:
    values = {item.name: getattr(request, item.name) for item in fields(request)}
    values |= {"system_message": prompt[0], "messages": list(prompt[1:])}
    steered = SteeredRequest(**values)
    vars(steered)["layers"] = layers  # `ModelRequest` warns on attribute assignment
    return steered


def _has_guidance_text(message: BaseMessage) -> bool:
    return "</guidance>" in message.text
