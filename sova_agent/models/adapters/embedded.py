"""The embedded model."""

from typing import Any

from langchain_core.runnables import Runnable

from sova_agent.models.adapters.base import LOGPROB_OPTIONS, CallSpec, ModelAdapter, Option
from sova_agent.models.schemas import create_response_format


class EmbeddedAdapter(ModelAdapter):
    """The engine never reasons. It has no timeout, because its first call downloads the model."""

    reasoning_allowance = 0

    def get_timeout(self) -> None:
        return None

    def get_options(self) -> set[Option]:
        return super().get_options() | LOGPROB_OPTIONS

    def create_runnable(self, spec: CallSpec) -> Runnable[Any, Any]:
        arguments = spec.logprob_arguments
        if schema := spec.native_schema:
            arguments["response_format"] = create_response_format(schema)
        return self.create_model(spec).bind(**arguments)
