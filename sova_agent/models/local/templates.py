"""Replaces the chat templates that cannot represent a tool call."""

import json
import re
from pathlib import Path

from sova_agent.models.local.metadata import ModelMetadata

_DEFAULT_SYSTEM_TURN = re.compile(r"<\|im_start\|>system(?:\n|\\n)([^<{\"\\]+)<\|im_end\|>")
# SmolLM3's own template also prints the date, which would make replies vary from day to day.
_SMOLLM3_VARIABLES = {
    "header": (
        "## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: /no_think\n\n"
        "## Custom Instructions\n\n"
    ),
    "default_system": "You are a helpful AI assistant named SmolLM, trained by Hugging Face.",
    "system_suffix": "\n\n",
    "assistant_prefix": "<think>\n\n</think>\n",
    # Its own template has no tags around a tool result, and it calls tools less often with them.
    "result_prefix": "",
    "result_suffix": "",
}


def select_chat_template(metadata: ModelMetadata) -> str:
    """Choose the Jinja template that formats a model's prompts.

    Args:
        metadata: The model's metadata.

    Returns:
        The model's own template, unless it is a ChatML template that ignores `tool_calls`.
    """
    original = metadata.chat_template
    if metadata.architecture == "smollm3":
        variables = _SMOLLM3_VARIABLES
    elif not original or ("<|im_start|>" in original and "tool_calls" not in original):
        match = _DEFAULT_SYSTEM_TURN.search(original)
        variables = dict.fromkeys(_SMOLLM3_VARIABLES, "")
        variables["default_system"] = match[1] if match else ""
        variables |= {"result_prefix": "<tool_response>\n", "result_suffix": "\n</tool_response>"}
    else:
        return original
    assignments = "".join(
        f"{{%- set {name} = {json.dumps(value, ensure_ascii=False)} -%}}\n"
        for name, value in variables.items()
    )
    return assignments + Path(__file__).with_name("chatml.jinja").read_text(encoding="utf-8")
