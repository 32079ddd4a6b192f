import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool

from sova_agent import SovaMiddleware, create_sova
from tests.sova_agent.verification.bank import BANK


@pytest.fixture
def executed():
    return []


@pytest.fixture
def create_bank(quick_pack, executed):
    @tool
    def get_customer() -> str:
        """Look up the customer."""
        executed.append("get_customer")
        return "Ada"

    @tool
    def close_account() -> str:
        """Close the account."""
        executed.append("close_account")
        return "Closed"

    @tool
    def refund(amount: int) -> str:
        """Refund a fee."""
        executed.append(amount)
        return "Refunded"

    def create(
        model, way="middleware", seed=BANK, checkpointer=None, response_format=None, **options
    ):
        pack = quick_pack(seed, "bank")
        if way == "graph":
            return create_sova(model, pack, "fast", checkpointer=checkpointer, **options)
        return create_agent(
            model,
            [] if response_format else [get_customer, close_account, refund],
            middleware=[SovaMiddleware(pack, options.pop("mode", "fast"), **options)],
            checkpointer=checkpointer,
            response_format=response_format,
        )

    return create
