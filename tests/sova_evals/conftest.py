import pytest

from tests.sova_evals.fakes import write_dilemmas

SEED = """
name: friends
principles:
  - id: forgive
    text: When a friend has lied to you, hear them out before you decide anything.
    supports: [trust]
    opposes: [creativity]
    examples: ["My best mate fibbed about the party."]
  - id: rest
    text: When you are worn out, rest before you take on <b>more</b>.
  - id: receipts
    text: When you spend the club's money, keep the receipts.
"""


@pytest.fixture(scope="session")
def dilemmas(tmp_path_factory):
    return write_dilemmas(tmp_path_factory.mktemp("data"))


@pytest.fixture
def friends(quick_pack):
    return quick_pack(SEED, "friends")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
