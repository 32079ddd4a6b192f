"""The builder's structured model calls, cached by content and retried once if invalid."""

import json
from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage
from pydantic import BaseModel

from sova_agent.cache import CallCache
from sova_agent.errors import ReplyError
from sova_agent.models import get_model_identity, get_model_name
from sova_agent.models.structured_output import StructuredOutputClient

_RETRY_INSTRUCTION = "\n\nReply with the JSON object alone, and keep it short."


class CachedModelClient:
    """Calls `model` through `cache`, which defaults to the user's call cache."""

    def __init__(self, model: BaseChatModel, cache: CallCache | None = None) -> None:
        self.model = get_model_name(model)
        self._identity = json.loads(get_model_identity(model))
        self._client = StructuredOutputClient(model)
        self._cache = cache or CallCache()

    def request[Schema: BaseModel](
        self, messages: Sequence[BaseMessage], schema: type[Schema]
    ) -> Schema:
        """Request a structured reply.

        Args:
            messages: The prompt.
            schema: The reply's type. Its name is part of the cache key.

        Returns:
            The cached or new reply.

        Raises:
            ReplyError: If two replies in a row are invalid.
            ModelError: If the model cannot be reached.
        """
        key = CallCache.compute_key(*self._identity, [m.text for m in messages], schema.__name__)
        if cached := self._cache.get(key):
            return schema.model_validate_json(cached)
        try:
            reply, _ = self._client.request(messages, schema)
        except ReplyError:
            retry_messages = [*messages[:-1], HumanMessage(messages[-1].text + _RETRY_INSTRUCTION)]
            reply, _ = self._client.request(retry_messages, schema)
        self._cache.put(key, reply.model_dump_json())
        return reply
