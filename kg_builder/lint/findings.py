"""The result of `lint_pack`, which `sova check --json` prints."""

from pydantic import BaseModel

from sova_agent.pack import Principle


class PrincipleReference(BaseModel):
    """Identifies a principle in a finding."""

    id: str
    text: str
    source: str

    @classmethod
    def from_principle(cls, principle: Principle) -> PrincipleReference:
        """Copy the identifying fields of `principle`."""
        return cls(id=principle.id, text=principle.text, source=principle.source)


class PrinciplePair(BaseModel):
    """Two principles that may contradict or duplicate each other."""

    first: PrincipleReference
    second: PrincipleReference
    similarity: float
    """The cosine of their vectors."""
    reason: str
    confirmed: bool = False
    """A model agreed with the finding."""


class RetrievalMiss(BaseModel):
    """A principle that none of its examples retrieves."""

    principle: PrincipleReference
    example: str
    found_instead: PrincipleReference


class Findings(BaseModel):
    """Everything that was found in one pack."""

    principles: int
    with_examples: int
    """How many principles have examples. Only those can be tested for retrieval."""
    contradictions: list[PrinciplePair]
    duplicates: list[PrinciplePair]
    unretrieved: list[RetrievalMiss]

    @property
    def finding_count(self) -> int:
        return len(self.contradictions) + len(self.duplicates) + len(self.unretrieved)
