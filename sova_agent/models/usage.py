"""Counts model calls and tokens."""

from collections.abc import Sequence
from typing import TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately


class Usage(TypedDict):
    """The number of model calls, and their tokens."""

    calls: int
    input_tokens: int
    output_tokens: int


def sum_usage(usages: Sequence[Usage]) -> Usage:
    """Add up usage records.

    Args:
        usages: Any number of records.

    Returns:
        The total of each field.
    """
    return Usage(
        calls=sum(usage["calls"] for usage in usages),
        input_tokens=sum(usage["input_tokens"] for usage in usages),
        output_tokens=sum(usage["output_tokens"] for usage in usages),
    )


def measure_usage(messages: Sequence[BaseMessage], reply: AIMessage) -> Usage:
    """Return the usage of one call, estimating the tokens if `reply` does not report them."""
    if counts := reply.usage_metadata:
        input_tokens, output_tokens = counts["input_tokens"], counts["output_tokens"]
    else:
        input_tokens, output_tokens = map(count_tokens_approximately, (messages, [reply]))
    return Usage(calls=1, input_tokens=input_tokens, output_tokens=output_tokens)
