"""Gemini, through the Gemini API or Vertex AI."""

from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.models.adapters.base import CallSpec, ModelAdapter, Option
from sova_agent.models.inspection import get_model_name
from sova_agent.models.schemas import create_json_schema

_MIN_TIMEOUT = 10
_GEMINI_2_THINKING_BUDGET = 512  # the lowest nonzero budget that every 2.5 model accepts


class GeminiAdapter(ModelAdapter):
    """Sets a seed instead of a temperature, which current Gemini models fix or ignore."""

    def get_options(self) -> set[Option]:
        options = {Option.SCHEMA}
        if self.effort_levels or self.profile.get("reasoning_output"):
            options.add(Option.REASONING)
        return options

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        settings: dict[str, Any] = {"seed": 0, "temperature": None}
        if Option.REASONING in spec.options and "gemini-2" in get_model_name(self.model):
            settings["thinking_budget"] = _GEMINI_2_THINKING_BUDGET
        elif Option.REASONING in spec.options:
            settings["reasoning_effort"] = next(iter(self.effort_levels), "low")
        if spec.timeout and getattr(self.model, "timeout", None) is None:
            settings["timeout"] = max(spec.timeout, _MIN_TIMEOUT)
        model = self.create_model(spec, **settings)
        if schema := spec.native_schema:
            return model.bind(
                response_mime_type="application/json",
                response_json_schema=create_json_schema(schema),
            )
        return model
