"""Bedrock's Converse API. A request is converted to the Messages API, whose rules apply."""

import json
import struct
import zlib
from dataclasses import replace
from itertools import pairwise
from urllib.parse import unquote

from tests.providers.mocks import anthropic
from tests.providers.mocks.server import encode_json, require

ERROR_CODES = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
}


def convert_block(block):
    match block:
        case {"toolUse": {"toolUseId": id, "name": name, "input": arguments}}:
            return {"type": "tool_use", "id": id, "name": name, "input": arguments}
        case {"toolResult": {"toolUseId": id, "content": content}}:
            return {"type": "tool_result", "tool_use_id": id, "content": content}
        case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
            return {"type": "thinking", "thinking": text, "signature": signature}
    return {"type": "text", "text": block["text"]}


def parse_request(path, body):
    _, _, model, operation = unquote(path).split("/")
    roles = [message["role"] for message in body["messages"]]
    require(roles[0] == "user", "A conversation must start with a user message.")
    require(all(a != b for a, b in pairwise(roles)), "Roles must alternate.")
    inference, tool_config = body.get("inferenceConfig", {}), body.get("toolConfig", {})
    converted = {
        "model": model,
        "max_tokens": inference.get("maxTokens", 64_000),
        "system": [convert_block(block) for block in body.get("system", [])],
        "messages": [
            {"role": message["role"], "content": list(map(convert_block, message["content"]))}
            for message in body["messages"]
        ],
        "tools": tool_config.get("tools"),
        "tool_choice": {"type": next(iter(tool_config.get("toolChoice", {})), "auto")},
        **body.get("additionalModelRequestFields", {}),
    }
    for source, target in (("temperature", "temperature"), ("topP", "top_p")):
        if source in inference:
            converted[target] = inference[source]
    if text_format := body.get("outputConfig", {}).get("textFormat"):
        require("anthropic" in model, "This model doesn't support the outputConfig field.")
        schema = json.loads(text_format["structure"]["jsonSchema"]["schema"])
        converted["output_config"] = {
            **converted.get("output_config", {}),
            "format": {"schema": schema},
        }
    return replace(anthropic.parse_request(path, converted), stream=operation == "converse-stream")


def encode_reply(call, reply):
    blocks, events = [], [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(anthropic.create_content(call, reply)):
        position = {"contentBlockIndex": index}
        if block["type"] == "thinking":
            parts = {"text": block["thinking"], "signature": block["signature"]}
            blocks.append({"reasoningContent": {"reasoningText": parts}})
            deltas = [{"reasoningContent": {name: value}} for name, value in parts.items()]
        elif block["type"] == "tool_use":
            tool_use = {"toolUseId": block["id"], "name": block["name"]}
            blocks.append({"toolUse": {**tool_use, "input": block["input"]}})
            events.append(("contentBlockStart", {**position, "start": {"toolUse": tool_use}}))
            deltas = [{"toolUse": {"input": json.dumps(block["input"])}}]
        else:
            deltas = [{"text": block["text"]}]
            blocks += deltas
        events += [("contentBlockDelta", {**position, "delta": delta}) for delta in deltas]
        events.append(("contentBlockStop", position))
    stop = {"stopReason": anthropic.get_stop_reason(reply)}
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not call.stream:
        message = {"role": "assistant", "content": blocks}
        return encode_json({"output": {"message": message}, **stop, **metadata})
    events += [("messageStop", stop), ("metadata", metadata)]
    return "application/vnd.amazon.eventstream", b"".join(encode_frame(*e) for e in events)


def encode_frame(event_type, payload):
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in ((b":event-type", event_type.encode()), (b":message-type", b"event"))
    )
    content = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(content) + 16, len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def encode_error(error):
    code = ERROR_CODES.get(error.status, "InternalServerException")
    return {"__type": code, "message": error.message}
