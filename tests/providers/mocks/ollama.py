"""Ollama's chat API, serving a model that thinks by default."""

import json

from tests.providers.mocks.server import REASONING, Call, require


def parse_request(path, body):
    options, messages = body.get("options", {}), body["messages"]
    require(body.get("top_logprobs", 0) <= 20, "top_logprobs must be between 0 and 20")
    return Call(
        body,
        "\n".join(message["content"] for message in messages if message["role"] == "system"),
        [message.get("content", "") for message in messages if message["role"] != "system"],
        max_tokens=options.get("num_predict"),
        temperature=options.get("temperature"),
        schema=body.get("format"),
        tools=body.get("tools"),
        top_logprobs=body.get("logprobs") and body.get("top_logprobs"),
        stream=body.get("stream", True),
        reasons=body.get("think", True),
    )


def encode_reply(call, reply):
    message = {"role": "assistant", "content": reply.text}
    if call.reasons:
        message["thinking"] = REASONING
    if reply.tool_name:
        function = {"name": reply.tool_name, "arguments": reply.arguments}
        message["tool_calls"] = [{"function": function}]
    chunks = [
        {"message": message, "done": False, "logprobs": reply.create_logprobs(call)},
        {
            "message": {"role": "assistant", "content": ""},
            "done": True,
            "done_reason": "length" if reply.truncated else "stop",
            "prompt_eval_count": 100,
            "eval_count": 10,
        },
    ]
    lines = (json.dumps({"model": call.body["model"], **chunk}) for chunk in chunks)
    return "application/x-ndjson", "\n".join(lines).encode()


def encode_error(error):
    return {"error": error.message}
