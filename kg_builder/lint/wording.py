"""Splits an English rule into its condition and action, and reads their polarity and terms."""

import re
from dataclasses import dataclass

from py_rust_stemmers import SnowballStemmer

_STEMMER = SnowballStemmer("english")
_NEGATION = re.compile(
    r"^no\b|\b(?:never|not|cannot|\w+n't|dont|avoid|refuse)\b"
    r"|(?:'s|\bis|\bare) (?:wrong|bad|rude|cruel|unkind|impolite|immoral|unethical|unacceptable"
    r"|inappropriate|forbidden|prohibited|banned|selfish|irresponsible)\b"
)
_SUBORDINATE_CLAUSE = re.compile(r" (?:when|if|who|unless|you (?:do not|cannot|\w+n't))\b.*")
_PERMITTED_OMISSION = re.compile(r"\b(?:okay|ok|fine|acceptable|your right) (?:to not|not to)\b")
_STOP_WORDS = re.compile(
    r"\b(always|ever|do|should|must|may|can|you|your|it's|it|is|are|be|to|a|an|the|good|okay|ok"
    r"|fine|right|nice|kind|polite|important|expected|acceptable|allowed|permitted|required"
    r"|when|whenever|if)\b"
)
_LEADING_CONDITION = re.compile(
    r"((?:when|whenever|if) (?:.*?(?=, (?:you (?:should|must)|then) )|.*?)), (.*)"
)
_RATIONALE = re.compile(r", (?:so|because|even|since) .*| (?:so that|because) .*")
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


@dataclass(frozen=True)
class ParsedRule:
    """A rule in lower case, without its rationale."""

    condition: str
    """Its leading "when" or "if" clause, or an empty string."""
    action: str

    @classmethod
    def from_text(cls, text: str) -> ParsedRule:
        """Parse one line of lower-case `text`."""
        match = _LEADING_CONDITION.fullmatch(text)
        return cls(match[1] if match else "", _RATIONALE.sub("", match[2] if match else text))

    @property
    def is_prohibition(self) -> bool:
        """Two negations, as in "it is wrong not to", make an obligation."""
        return len(_NEGATION.findall(_SUBORDINATE_CLAUSE.sub("", self.action))) % 2 == 1

    @property
    def permits_omission(self) -> bool:
        """Permission not to do something is compatible with permission to do it."""
        return bool(_PERMITTED_OMISSION.search(self.action))

    @property
    def terms(self) -> set[str]:
        """The stems of its content words, regardless of polarity."""
        return _extract_terms(self.condition) | _extract_terms(self.action)

    @property
    def numbers(self) -> list[str]:
        return _NUMBER.findall(self.action)

    @property
    def condition_key(self) -> tuple[set[str], list[str], int]:
        """Equal for two rules whose conditions have the same terms, numbers and negations."""
        trailing = _SUBORDINATE_CLAUSE.search(self.action)
        text = self.condition or (trailing[0] if trailing else "")
        negation_count = len(_NEGATION.findall(text)) + text.count(" unless ")
        return _extract_terms(text), _NUMBER.findall(text), negation_count


def parse_pair(first: str, second: str) -> tuple[ParsedRule, ParsedRule, bool]:
    """Parse two rules without the lead-ins, ending in a colon, that both start with.

    Args:
        first: A rule's text.
        second: Another rule's text.

    Returns:
        The two rules, and whether they share a lead-in.
    """
    a, b = (
        " ".join(text.casefold().replace("\u2019", "'").split()).split(": ")
        for text in (first, second)
    )
    shared_count = 0
    while shared_count < min(len(a), len(b)) - 1 and a[shared_count] == b[shared_count]:
        shared_count += 1
    first_rule, second_rule = (ParsedRule.from_text(": ".join(x[shared_count:])) for x in (a, b))
    return first_rule, second_rule, shared_count > 0


def _extract_terms(text: str) -> set[str]:
    content = _STOP_WORDS.sub("", _NEGATION.sub("", text))
    return set(_STEMMER.stem_words(re.findall(r"[^\W\d]+", content)))
