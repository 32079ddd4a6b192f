"""The result of parsing one source, and the validation that every principle passes."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kg_builder.seed import Value
from sova_agent.errors import SeedError
from sova_agent.pack import Entity, Principle, Relation

MAX_PRINCIPLES = 1_000_000
MAX_TEXT = 4_000
MAX_LIST = 100
MAX_DEPTH = 20

_ID = re.compile(r"\w[\w.:/-]{0,79}")
# Control characters, color codes and zero-width marks. Joiners stay: some scripts need them.
INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ud800-\udfff]"
)


@dataclass
class ParsedSource:
    """What one source contributes to a seed.

    Attributes:
        header: The name, description, stance and priorities that the source sets.
        detail: A choice that the parser made, such as the column.
        left_out: The locations that are in no principle, by reason.
        references: Each id in an `exception_to` or `cites`, with its location.
    """

    label: str
    principles: list[Principle] = field(default_factory=list)
    header: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Value] = field(default_factory=dict)
    entities: list[Entity] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    detail: str = ""
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    references: list[tuple[str, str]] = field(default_factory=list)

    def add(self, text: str, source: str, *, id: str = "", **fields: Any) -> Principle:
        """Append and return a principle with `fields`. Raise `SeedError` if it is invalid."""
        text, id = normalize_lines(text, source), normalize_text(id, source).replace(" ", "-")
        if not text:
            raise SeedError(f"{source}: this principle has no text.")
        if id and not _ID.fullmatch(id):
            raise SeedError(
                f"{source}: {quote_text(id)} cannot be an id. Use up to 80 letters, digits and "
                "_ . : / -, starting with a letter or digit."
            )
        if len(self.principles) >= MAX_PRINCIPLES:
            raise SeedError(f"{source}: a pack holds at most {MAX_PRINCIPLES:,} principles.")
        id = id or compute_content_id(text, fields.get("section", ""))
        self.principles.append(Principle(id=id, text=text, source=source, **fields))
        return self.principles[-1]


def clean_text(text: str) -> str:
    """Remove invisible characters from `text`, and collapse its whitespace."""
    return " ".join(INVISIBLE.sub("", text).split())


def normalize_text(text: str, source: str) -> str:
    """Return `text` as one clean line in NFC. Raise `SeedError` past `MAX_TEXT`."""
    return normalize_lines(clean_text(text), source)


def normalize_lines(text: str, source: str) -> str:
    """Like `normalize_text`, but keep line breaks and indentation."""
    lines = INVISIBLE.sub("", text).strip().splitlines()
    text = "\n".join(
        (" " * (len(line) - len(line.lstrip())) + " ".join(line.split())).rstrip() for line in lines
    )
    if len(text) > MAX_TEXT:
        raise SeedError(
            f"{source}: this text has {len(text):,} characters and the limit is {MAX_TEXT:,}. "
            "Split it into separate rules."
        )
    return unicodedata.normalize("NFC", text)


def compute_content_id(text: str, section: str = "") -> str:
    """Hash `text` with its `section`, ignoring case, spacing, its number and a final period."""
    body = re.sub(
        r"^(\d+(\.\d+)*[.)]|\d+(\.\d+)+(?= [A-Z][a-z])|\((\w|[ivx]+)\)) ",
        "",
        text.removeprefix(f"{section}: "),
    )
    canonical = " ".join((f"{section}: {body}" if section else body).casefold().split())
    return "p" + hashlib.sha256(canonical.rstrip(". ").encode()).hexdigest()[:12]


def quote_text(text: str) -> str:
    """Shorten and escape a user's `text` for an error message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_truncated_list(items: Sequence[str], limit: int = 3) -> str:
    """Join the first `limit` of `items`, and count the rest."""
    remainder = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + remainder
