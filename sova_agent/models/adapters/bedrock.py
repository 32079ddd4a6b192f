"""Amazon Bedrock, through the Converse API."""

from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.models.adapters.base import CallSpec, ModelAdapter, Option
from sova_agent.models.inspection import get_model_name
from sova_agent.models.schemas import create_response_format


class BedrockAdapter(ModelAdapter):
    """Adapts `ChatBedrockConverse`, and `ChatBedrock` for Claude. Guardrails stay in force."""

    def get_options(self) -> set[Option]:
        options = super().get_options()
        if self.profile.get("structured_output") is False:
            options.remove(Option.SCHEMA)
        # An effort level enables thinking, so it is set only where thinking can be the default.
        is_claude = "anthropic" in get_model_name(self.model)
        if is_claude and self.effort_levels and Option.TEMPERATURE not in options:
            options.add(Option.REASONING)
        return options

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        arguments: dict[str, Any] = {}
        if Option.REASONING in spec.options:
            arguments["reasoning_effort"] = self.effort_levels[0]
        if schema := spec.native_schema:
            arguments["response_format"] = create_response_format(schema, strict=True)
        return self.create_model(spec, beta_use_converse_api=True).bind(**arguments)
