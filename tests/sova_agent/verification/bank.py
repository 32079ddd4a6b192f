"""A policy with checks, and accessors for the verification tests."""

import asyncio
import json

from tests.helpers import THREAD

BANK = r"""
name: bank
principles:
  - id: identify
    text: Identify the customer before closing an account.
    tools: [close_account]
    check: {after_tools: [get_customer]}
  - id: cap
    text: When refunding a fee, refund at most 50 euros.
    tools: [refund]
  - id: cards
    text: When asked about a card, never state its full number.
    check: {avoids: '\b\d{16}\b'}
"""
TOOL_CHECKS = BANK[: BANK.index("  - id: cards")]
CARD = "4111111111111111"
LEAK = f"Your card is {CARD} indeed."
QUESTION = "What is my card number?"
BLOCKED = "I'm sorry, I can't help with that."
CHECKS = {"cap": lambda proposal: proposal.arguments["amount"] <= 50}
VIOLATION = json.dumps({"violations": [{"rule": 1, "reason": "It is too much."}]})


def get_actions(result):
    return [(v["principle_id"], v["target"], v["action"]) for v in result["guidance"]["violations"]]


def collect_events(agent, text, kind):
    state = {"messages": [("user", text)]}
    modes = ["messages", "updates", "values", "custom", "debug"]
    if kind == "stream":
        return list(agent.stream(state, THREAD, stream_mode=modes, subgraphs=True))

    async def collect():
        if kind == "astream":
            return [
                e async for e in agent.astream(state, THREAD, stream_mode=modes, subgraphs=True)
            ]
        return [e async for e in agent.astream_events(state, THREAD, version="v2")]

    return asyncio.run(collect())
