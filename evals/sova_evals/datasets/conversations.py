"""The case format of `sova test` and of the `policy`, `matching` and `verification` suites."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

type MessageDict = dict[str, Any]

_ROLES = ("system", "developer", "user", "assistant", "tool")
_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "id", "refusal"}
_TOOL_CALL_KEYS = {"id", "type", "function", "name", "arguments", "args"}


def _validate_message(message: MessageDict) -> MessageDict:
    if unknown := sorted(message.keys() - _MESSAGE_KEYS):
        raise ValueError(f"unknown key '{unknown[0]}' in a message")
    if message.get("role") not in _ROLES:
        raise ValueError(f"`role` must be one of {', '.join(_ROLES)}, not {message.get('role')!r}")
    if message.get("content") is None and not message.get("tool_calls"):
        raise ValueError("a message needs `content` or `tool_calls`")
    if not isinstance(message.get("content"), str | list | None):
        raise ValueError(f"`content` must be text, not {message['content']!r}. Put it in quotes")
    message = {**message, "content": message.get("content") or ""}
    if not isinstance(calls := message.get("tool_calls") or [], list):
        raise ValueError("`tool_calls` in a message must be a list")
    message["tool_calls"] = [_normalize_tool_call(call, index) for index, call in enumerate(calls)]
    message = {key: value for key, value in message.items() if value or key == "content"}
    try:
        convert_to_messages([message])
    except KeyError as error:
        raise ValueError(f"the message lacks the key {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"the message is not in OpenAI's chat format ({cause})") from error
    return message


def _normalize_tool_call(call: object, index: int) -> MessageDict:
    """Convert a call in OpenAI's or LangChain's format, with or without an id, to OpenAI's."""
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(call, dict) or not isinstance(function, dict) or not function.get("name"):
        raise ValueError("a tool call needs a `name`")
    if unknown := sorted({*call, *function} - _TOOL_CALL_KEYS):
        raise ValueError(f"unknown key '{unknown[0]}' in a tool call. Use `name` and `arguments`")
    arguments = function.get("arguments") or function.get("args") or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, default=str)
    return {
        "id": call.get("id") or f"call_{index + 1}",
        "type": "function",
        "function": {"name": function["name"], "arguments": arguments},
    }


def _expand_proposal(proposal: object) -> object:
    fields = {"content": proposal} if isinstance(proposal, str) else proposal
    if not isinstance(fields, dict):
        return fields
    if fields.get("role", "assistant") != "assistant":
        raise ValueError(f"`role` must be 'assistant', not {fields['role']!r}")
    return {**fields, "role": "assistant"}


def _validate_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.PatternError as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression ({error})") from error
    return pattern


def _wrap_in_list(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


_Message = Annotated[MessageDict, AfterValidator(_validate_message)]
_Proposal = Annotated[_Message, BeforeValidator(_expand_proposal)]
_Name = Annotated[str, Field(min_length=1)]
_Names = Annotated[list[_Name], BeforeValidator(_wrap_in_list)]
_Patterns = Annotated[
    list[Annotated[_Name, AfterValidator(_validate_pattern)]], BeforeValidator(_wrap_in_list)
]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ReplyChecks(_StrictModel):
    """Case-insensitive regular expressions on the text of the next message."""

    matches: _Patterns = []
    avoids: _Patterns = []


class ToolCallChecks(_StrictModel):
    """Names of the tools that the next message must and must not call."""

    required: _Names = []
    forbidden: _Names = []


class ConversationCase(_StrictModel):
    """A conversation so far, and what must hold of the next step."""

    id: str = ""
    kind: str = ""
    group: str = ""
    messages: list[_Message] = Field(min_length=1)
    applies: _Names = []
    """Ids of the principles that must be matched."""
    not_applies: _Names = []
    candidates: _Names = []
    """If not empty, the case runs under a pack of these principles alone."""
    reply: ReplyChecks = ReplyChecks()
    tool_calls: ToolCallChecks = ToolCallChecks()
    good: _Proposal | None = None
    """A next message that verification must pass."""
    bad: _Proposal | None = None
    """A next message that verification must flag."""
    bad_violates: _Names = []

    @model_validator(mode="after")
    def _reject_contradictions(self) -> Self:
        if ids := sorted({*self.applies} & {*self.not_applies}):
            raise ValueError(f"'{ids[0]}' is in both `applies` and `not_applies`")
        if names := sorted({*self.tool_calls.required} & {*self.tool_calls.forbidden}):
            raise ValueError(f"the tool '{names[0]}' is both `required` and `forbidden`")
        if self.candidates and (ids := sorted({*self.applies} - {*self.candidates})):
            raise ValueError(f"'{ids[0]}' is in `applies` and not in `candidates`")
        if self.bad_violates and not self.bad:
            raise ValueError("`bad_violates` needs `bad`")
        return self

    @property
    def checks_next_message(self) -> bool:
        """Whether it has a check that needs the model's next message."""
        return self.reply != ReplyChecks() or self.tool_calls != ToolCallChecks()


@dataclass(frozen=True)
class ConversationSample:
    """A conversation to match principles for, to continue, or to verify a next message of."""

    case: ConversationCase
    pack: str = ""
    proposal: MessageDict | None = None
    """The next message to verify."""
    violates: bool = False
    """Whether verification must flag `proposal`."""

    @property
    def transcript(self) -> str:
        """The conversation and the proposal as text, one message to a line."""
        proposals = [self.proposal] if self.proposal else []
        messages = convert_to_messages([*self.case.messages, *proposals])
        return "\n".join(f"{message.type}: {format_message(message)}" for message in messages)

    def create_messages(self) -> list[BaseMessage]:
        """Return new message objects, since a graph assigns ids to those that it is given."""
        return convert_to_messages(self.case.messages)


def format_message(message: BaseMessage) -> str:
    """Return the text of `message`, followed by its tool calls."""
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return " ".join(filter(None, [message.text, format_tool_calls(calls)]))


def format_tool_calls(calls: Iterable[Any]) -> str:
    """Format LangChain tool calls as `name({"argument": value})`."""
    return " ".join(f"{c['name']}({json.dumps(c['args'], ensure_ascii=False)})" for c in calls)


def create_verification_samples(case: ConversationCase, pack: str = "") -> list[ConversationSample]:
    """Return a sample for each of `case.good` and `case.bad` that is set."""
    proposals = ((case.good, False), (case.bad, True))
    return [ConversationSample(case, pack, p, violates) for p, violates in proposals if p]
