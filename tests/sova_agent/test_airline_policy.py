"""tau2-bench's airline policy, read as a document, against conversations that need its clauses."""

import json
import re
from statistics import fmean

import pytest
from langchain_core.messages import convert_to_messages

import kg_builder
from sova_agent import apply_guidance, create_sova
from sova_agent.text import estimate_tokens
from tests.helpers import join_prompt


def normalize_words(text):
    return " ".join(re.findall(r"\w+", text.lower()))


@pytest.mark.parametrize(("inline_budget", "min_recall"), [(None, 1), (0, 0.85)])
def test_needed_clauses_reach_the_model(model, real_data, tmp_path, inline_budget, min_recall):
    kg_builder.build(real_data / "tau2" / "airline_policy.md", tmp_path / "pack", quick=True)
    graph = create_sova(model, tmp_path / "pack", "fast", answer=False, inline_budget=inline_budget)
    hits, guidance_tokens = [], []
    for line in (real_data / "tau2" / "airline_conversations.jsonl").read_text().splitlines():
        conversation = json.loads(line)
        messages = convert_to_messages(conversation["messages"])
        state, turn, prompts = {}, -1, {}
        for index, message in enumerate(messages):
            turn += message.type == "human"
            if message.type == "ai":
                state = graph.invoke({**state, "messages": messages[:index]})
                prompts[turn] = join_prompt(apply_guidance(messages[:index], state["guidance"]))
                texts = [principle["text"] for principle in state["guidance"]["principles"]]
                guidance_tokens.append(estimate_tokens("\n".join(texts)))
        hits += [
            normalize_words(clause["quote"]) in normalize_words(prompts[clause["turn"]])
            for clause in conversation["needed"]
        ]
    print(f"{sum(hits)} of {len(hits)} clauses; {fmean(guidance_tokens):.0f} tokens for each step")
    assert fmean(hits) >= min_recall
    assert fmean(guidance_tokens) <= 1100
