"""Claude, through the Messages API."""

from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.models.adapters.base import CallSpec, ModelAdapter, Option
from sova_agent.models.schemas import create_response_format


class AnthropicAdapter(ModelAdapter):
    """Uses native JSON schema output, because Claude cannot be forced to call a tool if it thinks.

    `thinking` is left unset. Older models then do not think, and newer ones reject `disabled`.
    """

    def get_options(self) -> set[Option]:
        return super().get_options() | ({Option.REASONING} if self.effort_levels else set())

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        arguments: dict[str, Any] = {}
        if Option.REASONING in spec.options:
            arguments["output_config"] = {"effort": self.effort_levels[0]}
        if schema := spec.native_schema:
            arguments["response_format"] = create_response_format(schema)
        if getattr(self.model, "default_request_timeout", None) is None:
            arguments["timeout"] = spec.timeout
        return self.create_model(spec).bind(**arguments)
