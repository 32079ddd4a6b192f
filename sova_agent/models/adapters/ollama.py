"""Ollama, through its native API."""

from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.models.adapters.base import CallSpec, ModelAdapter, Option
from sova_agent.models.schemas import create_json_schema


class OllamaAdapter(ModelAdapter):
    """Keeps `num_ctx` and the other load options, because changing one reloads the model."""

    def get_options(self) -> set[Option]:
        return super().get_options() | {Option.REASONING}

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        settings = spec.logprob_arguments
        if Option.REASONING in spec.options:
            settings["reasoning"] = False
        if schema := spec.native_schema:
            settings["format"] = create_json_schema(schema)
        return self.create_model(spec, **settings)
