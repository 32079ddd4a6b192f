"""OpenAI's Chat Completions and Responses APIs, also as Azure and vLLM serve them."""

import json
import uuid
from itertools import pairwise

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.providers.mocks.server import (
    REASONING,
    Call,
    encode_events,
    encode_json,
    extract_text,
    iterate_schema_nodes,
    require,
)

CHAT_FIELDS, RESPONSES_FIELDS = (
    params.__required_keys__ | params.__optional_keys__
    for params in (CompletionCreateParamsStreaming, ResponseCreateParamsStreaming)
)
# The first effort is the default.
EFFORTS = {
    "gpt-5.5": ["medium", "none", "low", "high", "xhigh"],
    "gpt-6.1-sol": ["medium", "low", "high", "xhigh", "max"],
    "reasoning-deployment": ["medium", "low", "high"],
}
SYSTEM_ROLES = ("system", "developer")
stored_responses = {}


def validate_hosted_request(body, model, fields, effort, response_format):
    """Apply OpenAI's rules, and return whether the model reasons."""
    require(body.keys() <= fields, f"Unrecognized request argument: {body.keys() - fields}")
    efforts = EFFORTS.get(model, [])
    require(effort in (None, *efforts), f"Unsupported value: 'reasoning_effort' is '{effort}'.")
    require(not efforts or "max_tokens" not in body, "Unsupported parameter: 'max_tokens'.")
    reasons = bool(efforts) and effort != "none"
    for name in ("temperature", "top_p", "logprobs") if reasons else ():
        require(name not in body, f"Unsupported parameter: '{name}' is not supported.")
    for node in iterate_schema_nodes(response_format["schema"] if response_format else {}):
        if "properties" in node and response_format.get("strict"):
            is_closed = node.get("additionalProperties") is False
            is_required = set(node.get("required", [])) == node["properties"].keys()
            require(is_closed and is_required, "Invalid schema for response_format.")
    return reasons


def parse_request(path, body):
    return parse_responses_request(body) if "/responses" in path else parse_chat_request(path, body)


def parse_chat_request(path, body):
    messages, pending = body["messages"], set()
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in pending, "A tool message must follow its call.")
            pending.remove(message["tool_call_id"])
        else:
            require(not pending, "'tool_calls' must be followed by tool messages.")
            pending = {call["id"] for call in message.get("tool_calls", [])}
    response_format = body.get("response_format", {}).get("json_schema")
    is_azure = "/deployments/" in path
    model = path.split("/")[3] if is_azure else body["model"]
    if is_azure or model.startswith("gpt-"):
        effort = body.get("reasoning_effort")
        reasons = validate_hosted_request(body, model, CHAT_FIELDS, effort, response_format)
    else:  # as strict as the strictest chat templates
        roles = [message["role"] for message in messages]
        require("system" not in roles[1:], "The system message must be first.")
        require(("user", "user") not in pairwise(roles), "Conversation roles must alternate.")
        reasons = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
    if "top_logprobs" in body:
        limit = 5 if is_azure else 20
        require(body.get("logprobs"), "'logprobs' must be true when 'top_logprobs' is set.")
        require(body["top_logprobs"] <= limit, f"'top_logprobs' must be at most {limit}.")
    return Call(
        body,
        extract_text([m for m in messages if m["role"] in SYSTEM_ROLES]),
        [extract_text(m) for m in messages if m["role"] not in SYSTEM_ROLES],
        max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        temperature=body.get("temperature"),
        schema=response_format and response_format["schema"],
        tools=body.get("tools"),
        top_logprobs=body.get("top_logprobs"),
        stream=body.get("stream", False),
        reasons=reasons,
    )


def get_input_items(body):
    previous_id = body.get("previous_response_id")
    require(not previous_id or previous_id in stored_responses, "Previous response not found.")
    return [*stored_responses.get(previous_id, []), *body["input"]]


def parse_responses_request(body):
    response_format = body.get("text", {}).get("format")
    effort = body.get("reasoning", {}).get("effort")
    reasons = validate_hosted_request(
        body, body["model"], RESPONSES_FIELDS, effort, response_format
    )
    require(body.get("max_output_tokens", 16) >= 16, "'max_output_tokens' must be at least 16.")
    items = get_input_items(body)
    calls, outputs = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    require(sorted(calls) == sorted(outputs), "No tool output found for function call.")
    for item, following in pairwise([*items, {}]):
        require(
            item.get("type") != "reasoning" or following.get("id"),
            "Item of type 'reasoning' was provided without its required following item.",
        )
    return Call(
        body,
        extract_text([item for item in items if item.get("role") in SYSTEM_ROLES]),
        [extract_text(i.get("output", i)) for i in items if i.get("role") not in SYSTEM_ROLES],
        max_tokens=body.get("max_output_tokens"),
        temperature=body.get("temperature"),
        schema=response_format and response_format["schema"],
        tools=body.get("tools"),
        stream=body.get("stream", False),
        reasons=reasons,
    )


def encode_reply(call, reply):
    return (encode_response if "input" in call.body else encode_completion)(call, reply)


def create_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def encode_completion(call, reply):
    message = {"role": "assistant", "content": reply.text}
    if call.reasons:
        message["reasoning_content"] = REASONING
    if reply.tool_name:
        function = {"name": reply.tool_name, "arguments": json.dumps(reply.arguments)}
        tool_call = {"index": 0, "id": create_id("call"), "type": "function", "function": function}
        message["tool_calls"] = [tool_call]
    reason = "length" if reply.truncated else "tool_calls" if reply.tool_name else "stop"
    logprobs = reply.create_logprobs(call)
    choice = {"index": 0, "finish_reason": reason, "logprobs": logprobs and {"content": logprobs}}
    choice["delta" if call.stream else "message"] = message
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    payload = {"id": create_id("chatcmpl"), "model": "mock", "choices": [choice], "usage": usage}
    return encode_events([payload]) if call.stream else encode_json(payload)


def encode_response(call, reply):
    output = [{"type": "reasoning", "id": create_id("rs"), "summary": []}] if call.reasons else []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"id": create_id("msg"), "role": "assistant", "content": content}
        output.append({"type": "message", "status": "completed", **message})
    if reply.tool_name:
        function = {"name": reply.tool_name, "arguments": json.dumps(reply.arguments)}
        ids = {"id": create_id("fc"), "call_id": create_id("call")}
        output.append({"type": "function_call", **ids, **function})
    response = {"id": create_id("resp"), "object": "response", "created_at": 0, "output": output}
    response |= {"model": call.body["model"], "status": "completed"}
    response["usage"] = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    if reply.truncated:
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    stored_responses[response["id"]] = [*get_input_items(call.body), *output]
    if not call.stream:
        return encode_json(response)
    events = [{"type": "response.created", "response": {**response, "output": []}}]
    for index, item in enumerate(output):
        position = {"output_index": index, "item_id": item["id"], "content_index": 0}
        events.append({"type": "response.output_item.added", **position, "item": item})
        if item["type"] == "message":
            events.append({"type": "response.output_text.delta", **position, "delta": reply.text})
        events.append({"type": "response.output_item.done", **position, "item": item})
    events.append({"type": "response.completed", "response": response})
    return encode_events(events, named=True)


def encode_error(error):
    return {"error": {"message": error.message, "type": "invalid_request_error"}}
