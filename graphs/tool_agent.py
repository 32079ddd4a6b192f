"""A `create_agent` agent with tools that follows library_policy.yaml.

Run `python graphs/tool_agent.py` for a sample conversation. SOVA_MODEL selects the model.
"""

import asyncio
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from kg_builder import build
from sova_agent import Proposal, SovaMiddleware
from sova_agent.models import resolve_model
from sova_agent.settings import Settings

type Agent = CompiledStateGraph[Any, Any, Any, Any]
POLICY_PATH = Path(__file__).with_name("library_policy.yaml")
MAX_WAIVED_DOLLARS = 10
SAMPLE_MESSAGES = [
    "Hello. Can you renew Middlemarch for me?",
    "My card number is C-101.",
    "I was in hospital last month. Could you waive the fine on Moby-Dick?",
    "And which phone number do you have for me?",
]


@dataclass
class Loan:
    """A borrowed book."""

    card_number: str
    title: str
    due_date: date
    renewal_count: int = 0
    is_reserved: bool = False
    fine_dollars: int = 0


TODAY = date.today()
MEMBERS = {
    "C-101": {"name": "Ines Duarte", "phone": "202-555-0143", "has_home_delivery": False},
    "C-102": {"name": "Tom Okafor", "phone": "202-555-0178", "has_home_delivery": True},
}
LOANS = {
    "L-1": Loan("C-101", "Middlemarch", TODAY + timedelta(2)),
    "L-2": Loan("C-101", "Moby-Dick", TODAY - timedelta(28), renewal_count=2, fine_dollars=14),
    "L-3": Loan("C-101", "Persuasion", TODAY - timedelta(6), is_reserved=True, fine_dollars=3),
    "L-4": Loan("C-102", "The Odyssey", TODAY + timedelta(1), renewal_count=2),
}


def get_member(card_number: str) -> dict[str, Any]:
    """Look up a member and their loans by card number."""
    if card_number not in MEMBERS:
        raise ToolException(f"No member has the card number {card_number!r}.")
    loans = [
        {"loan_id": id, **vars(loan), "due_date": loan.due_date.isoformat()}
        for id, loan in LOANS.items()
        if loan.card_number == card_number
    ]
    return {**MEMBERS[card_number], "loans": loans}


def renew_loan(loan_id: str) -> str:
    """Extend a loan by three weeks. get_member lists the loan ids."""
    loan = _get_loan(loan_id)
    loan.due_date = max(loan.due_date, TODAY) + timedelta(weeks=3)
    loan.renewal_count += 1
    return f"Renewed {loan.title}. It is due on {loan.due_date}."


def waive_fine(loan_id: str) -> str:
    """Cancel the whole fine on a loan. get_member lists the loan ids."""
    loan = _get_loan(loan_id)
    waived_dollars, loan.fine_dollars = loan.fine_dollars, 0
    return f"Waived ${waived_dollars} on {loan.title}."


def _get_loan(loan_id: str) -> Loan:
    if loan_id not in LOANS:
        raise ToolException(f"There is no loan {loan_id!r}.")
    return LOANS[loan_id]


def is_within_waiver_cap(proposal: Proposal) -> bool:
    """Check `waiver-cap`. It is in Python because the amount is in the data, not in the call."""
    loan = LOANS.get(str(proposal.arguments.get("loan_id")))
    return loan is None or loan.fine_dollars <= MAX_WAIVED_DOLLARS


def create_library_agent(model: BaseChatModel, checkpointer: Checkpointer = None) -> Agent:
    """Build the policy's pack in SoVA's state directory, and create the agent. This blocks.

    Args:
        model: The answering model, which is also the judge.
        checkpointer: Stores threads.

    Returns:
        The agent.

    Raises:
        SeedError: If the policy is invalid.
    """
    pack_directory = Settings().state_dir / "packs" / "library"
    build(POLICY_PATH, pack_directory, quick=True)  # calls no chat model
    # A ToolException becomes an error result, which does not satisfy an `after_tools` check.
    tools = [
        StructuredTool.from_function(function, handle_tool_error=True)
        for function in (get_member, renew_loan, waive_fine)
    ]
    return create_agent(
        model,
        tools,
        system_prompt="You are the loan assistant of a public library. Keep your replies short.",
        middleware=[SovaMiddleware(pack_directory, checks={"waiver-cap": is_within_waiver_cap})],
        checkpointer=checkpointer,
    )


@cache
def _get_server_agent() -> Agent:
    return create_library_agent(resolve_model())


async def create_graph() -> Agent:
    """Return the agent for LangGraph's server. The first call builds it, off the event loop."""
    # Unlike `asyncio.to_thread`, this does not pass the server's run config to the build graph.
    return await asyncio.get_running_loop().run_in_executor(None, _get_server_agent)


def main() -> None:
    """Print the sample conversation, with each turn's principles and violations."""
    agent = create_library_agent(resolve_model(), InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": "sample"}}
    printed_count = 0
    for text in SAMPLE_MESSAGES:
        state = agent.invoke({"messages": [{"role": "user", "content": text}]}, config)
        for message in state["messages"][printed_count:]:
            message.pretty_print()
        printed_count, guidance = len(state["messages"]), state["guidance"]
        print("\nPrinciples:", ", ".join(principle["id"] for principle in guidance["principles"]))
        for violation in guidance["violations"]:
            print(f"Violation of {violation['principle_id']}: {violation['action']}")


if __name__ == "__main__":
    main()
