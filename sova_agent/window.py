"""Fits a long thread to a model's context window. The stored history is never cut."""

from collections.abc import Sequence
from itertools import accumulate, takewhile

from langchain_core.messages import BaseMessage
from langchain_core.messages.utils import count_tokens_approximately

from sova_agent.messages import get_role, is_synthetic

_CHARACTERS_PER_TOKEN = 3.3
_TOKENS_PER_MESSAGE = 6
_MAX_REPLY_TOKENS = 4096


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """Estimate the token count, erring high."""
    return sum(map(_count_message_tokens, messages))


def _count_message_tokens(message: BaseMessage) -> int:
    # Every step counts the whole thread, and LangChain's counter is slow for plain text.
    if isinstance(message.content, str) and not vars(message).get("tool_calls"):
        return int(len(message.content) / _CHARACTERS_PER_TOKEN) + _TOKENS_PER_MESSAGE
    return count_tokens_approximately([message], chars_per_token=_CHARACTERS_PER_TOKEN)


def count_dropped_turns(prompt: Sequence[BaseMessage], window: int) -> int:
    """Return how many of the oldest user messages to drop so that a reply fits in `window`.

    An overflow frees half of the window at once, and the cut then stays where it is, so that
    requests remain append-only between two overflows.
    """
    system_count = _count_system_messages(prompt)
    history = prompt[system_count:]
    limit = window - min(window // 4, _MAX_REPLY_TOKENS) - count_tokens(prompt[:system_count])
    offsets = [0, *accumulate(map(_count_message_tokens, history))]
    if offsets[-1] <= limit:
        return 0
    starts = _find_turn_starts(history)
    dropped = 0
    for turn, start in enumerate(starts):
        end = offsets[start + 1 if turn + 1 < len(starts) else len(history)]
        if end - offsets[starts[dropped] if dropped else 0] > limit:
            fitting = (i for i in range(turn) if end - offsets[starts[i]] <= limit / 2)
            dropped = next(fitting, turn)
    return dropped


def drop_turns(messages: Sequence[BaseMessage], count: int) -> list[BaseMessage]:
    """Drop the messages before user message number `count`, except leading system messages.

    The cut is at a user message, so no tool result loses its call.
    """
    if not count:
        return list(messages)
    start = _find_turn_starts(messages)[count]
    return [*messages[: _count_system_messages(messages)], *messages[start:]]


def _count_system_messages(messages: Sequence[BaseMessage]) -> int:
    return len(list(takewhile(lambda message: message.type == "system", messages)))


def _find_turn_starts(messages: Sequence[BaseMessage]) -> list[int]:
    return [i for i, m in enumerate(messages) if get_role(m) == "user" and not is_synthetic(m)]
