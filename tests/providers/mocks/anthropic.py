"""Claude's Messages API."""

import hashlib
import json
import uuid

from tests.providers.mocks.server import (
    REASONING,
    Call,
    encode_events,
    encode_json,
    extract_text,
    iterate_schema_nodes,
    require,
)

FIELDS = {
    *("model", "max_tokens", "messages", "system", "stream", "stop_sequences", "metadata"),
    *("temperature", "top_p", "top_k", "thinking", "output_config"),
    *("tools", "tool_choice", "mcp_servers"),
}
UNSUPPORTED_KEYWORDS = {"minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf"}


def is_adaptive_model(name):
    """These models think by default, have fixed sampling and bind thinking to its prefix."""
    return "-5-5" in name


def normalize_content(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]


def hash_prefix(body, message_count):
    messages = [
        [message["role"], [b for b in normalize_content(message["content"]) if "thinking" not in b]]
        for message in body["messages"][:message_count]
    ]
    prefix = [normalize_content(body.get("system")), body.get("tools"), messages]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()[:24]


def get_signatures(body):
    return [
        (index, block["signature"])
        for index, message in enumerate(body["messages"])
        for block in normalize_content(message["content"])
        if block["type"] == "thinking"
    ]


def create_signature(body):
    """Bind a block to its prefix and to the thinking block before it."""
    previous = [signature.partition(".")[0] for _, signature in get_signatures(body)]
    return f"{hash_prefix(body, len(body['messages']))}.{previous[-1] if previous else ''}"


def validate_signatures(body):
    previous = None  # blocks may be dropped from the start, but not from between others
    for index, signature in get_signatures(body):
        prefix, _, predecessor = signature.partition(".")
        require(
            prefix == hash_prefix(body, index) and previous in (None, predecessor),
            f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
            "The block is bound to a different conversation.",
        )
        previous = prefix


def validate_messages(messages):
    require(messages[-1]["role"] != "assistant", "This model does not support assistant prefill.")
    pending = []
    for message in messages:
        blocks = normalize_content(message["content"])
        require(blocks, "all messages must have non-empty content")
        require(all(b.get("text", "-").strip() for b in blocks), "text blocks must be non-empty")
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(results) == sorted(pending), "each tool_use needs a tool_result after it")
        require(
            all(block["type"] == "tool_result" for block in blocks[: len(results)]),
            "tool_result blocks must come first",
        )
        pending = [block["id"] for block in blocks if block["type"] == "tool_use"]


def parse_request(path, body):
    require(body.keys() <= FIELDS, f"{body.keys() - FIELDS}: Extra inputs are not permitted")
    thinking, is_adaptive = body.get("thinking", {}), is_adaptive_model(body["model"])
    reasons = is_adaptive or thinking.get("type") in ("enabled", "adaptive")
    output_config = body.get("output_config", {})
    if is_adaptive:
        require(thinking.get("type") in (None, "adaptive"), "thinking.type is not supported")
        validate_signatures(body)
    else:
        require("effort" not in output_config, "This model does not support the effort parameter.")
    if reasons:
        require(body.get("temperature", 1) == 1, "`temperature` may only be set to 1")
        forces_tool = body.get("tool_choice", {}).get("type") in ("any", "tool")
        require(not forces_tool, "Thinking may not be enabled when tool_choice forces tool use.")
    require(not {"temperature", "top_p"} <= body.keys(), "Use only one of temperature and top_p.")
    require(
        body["max_tokens"] > thinking.get("budget_tokens", 0),
        "`max_tokens` must be greater than `thinking.budget_tokens`",
    )
    schema = output_config.get("format", {}).get("schema")
    for node in iterate_schema_nodes(schema or {}):
        require(
            not node.keys() & UNSUPPORTED_KEYWORDS
            and node.get("minItems", 0) <= 1
            and ("properties" not in node or node.get("additionalProperties") is False),
            f"output_config.format.schema: unsupported keywords in {node}",
        )
    validate_messages(body["messages"])
    return Call(
        body,
        extract_text(body.get("system")),
        [extract_text(message["content"]) for message in body["messages"]],
        max_tokens=body["max_tokens"],
        temperature=body.get("temperature"),
        schema=schema,
        tools=body.get("tools") or body.get("mcp_servers"),
        stream=body.get("stream", False),
        reasons=reasons,
    )


def create_content(call, reply):
    blocks = []
    if call.reasons:
        signature = create_signature(call.body)
        blocks.append({"type": "thinking", "thinking": REASONING, "signature": signature})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    if reply.tool_name:
        tool_use = {"id": f"toolu_{uuid.uuid4().hex}", "name": reply.tool_name}
        blocks.append({"type": "tool_use", **tool_use, "input": reply.arguments})
    return blocks


def get_stop_reason(reply):
    return "max_tokens" if reply.truncated else "tool_use" if reply.tool_name else "end_turn"


def encode_reply(call, reply):
    blocks, stop = create_content(call, reply), {"stop_reason": get_stop_reason(reply)}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": call.body["model"], "usage": usage}
    if not call.stream:
        return encode_json({**message, **stop, "content": blocks})
    events = [{"type": "message_start", "message": {**message, "content": []}}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            names = [name for name in block if name != "type"]
            start = block | dict.fromkeys(names, "")
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return encode_events(events, named=True)


def encode_error(error):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": error.message}}
