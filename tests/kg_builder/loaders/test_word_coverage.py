"""Generated documents, in which every word is unique, lose no word and no lead-in."""

import random
import re
from itertools import count

import pytest
from markdown_it import MarkdownIt

WORD = re.compile(r"w\d+x")


class DocumentGenerator:
    def __init__(self, seed, is_plain):
        self.random, self.numbers, self.is_plain = random.Random(seed), count(), is_plain
        self.lines = []
        self.context = {}
        """The words that must accompany a word: those of its headings and lead-ins."""
        self.omissible = set()
        headings = []
        for _ in range(self.random.randint(1, 6)):
            headings = headings[: self.random.randint(0, 3)]
            headings.append(self.create_words(1, headings))
            self.omissible.add(headings[-1])
            self.lines += [f"{'#' * len(headings)} {headings[-1]}", ""]
            for _ in range(self.random.randint(1, 5)):
                self.add_block(headings)

    def create_words(self, word_count, context):
        words = [f"w{next(self.numbers)}x" for _ in range(word_count)]
        self.context |= dict.fromkeys(words, tuple(context))
        return " ".join(words)

    def create_sentence(self, context):
        opening = self.random.choice(["Give", "Never", "However,", "Except", "Note:", "See these"])
        return f"{opening} {self.create_words(self.random.choice([1, 3, 9, 9, 60]), context)}."

    def add_block(self, headings):
        kinds = ["paragraph", "long", "list", "list", "link", "struck", "table", "code", "quote"]
        kind = self.random.choice(kinds[:4] if self.is_plain else kinds)
        if kind == "list":
            lead_in = self.create_words(1, headings)
            self.lines.append(
                self.random.choice(["Never {}:", "Pay {} only if:", "Avoid {}."]).format(lead_in)
            )
            self.add_items([*headings, lead_in], 0)
        elif kind == "table":
            names = self.create_words(2, headings).split()
            self.lines += [f"| {' | '.join(names)} |", "|---|---|"]
            for _ in range(self.random.randint(1, 4)):
                cells = (self.create_words(2, [*headings, name]) for name in names)
                self.lines.append(f"| {' | '.join(cells)} |")
        elif kind in ("link", "struck", "code"):
            self.omissible.add(word := self.create_words(1, []))
            template = {"link": "[{}](other.md)", "struck": "~~{}~~", "code": "```\n{}\n```"}[kind]
            self.lines += template.format(word).split("\n")
        else:
            sentences = (self.create_sentence(headings) for _ in range(50 if kind == "long" else 1))
            self.lines.append("> " * (kind == "quote") + " ".join(sentences))
        self.lines.append("")

    def add_items(self, context, depth):
        is_ordered = self.random.random() < 0.3
        for number in range(1, self.random.choice([2, 3, 5, 4 if depth else 30])):
            prefix = "    " * depth + (f"{number}." if is_ordered else "-")
            if depth < 3 and self.random.random() < 0.2:
                self.lines.append(f"{prefix} When {(lead_in := self.create_words(1, context))}:")
                self.add_items([*context, lead_in], depth + 1)
            else:
                self.lines.append(f"{prefix} {self.create_sentence(context)}")


@pytest.mark.parametrize("suffix", ["md", "html", "txt"])
@pytest.mark.parametrize("seed", range(40))
def test_every_word_is_kept_with_its_context_or_reported(read, suffix, seed):
    document = DocumentGenerator(seed, is_plain=suffix == "txt")
    content = "\n".join([*document.lines, "Be kind."])
    if suffix == "html":
        content = MarkdownIt().enable(["table", "strikethrough"]).render(content)
    result = read(f"a.{suffix}", content)
    kept = set()
    for principle in result.seed.principles:
        words = set(WORD.findall(principle.text))
        assert {required for word in words for required in document.context[word]} <= words
        assert principle.text.startswith(f"{principle.section}: ")
        kept |= words
    missing = document.context.keys() - kept
    assert missing <= document.omissible
    reported = {location for group in result.left_out.values() for location in group}
    heading = ""
    for number, line in enumerate(document.lines, 1):
        heading = line.lstrip("# ") if line.startswith("#") else heading
        if missing.intersection(WORD.findall(line)):
            start = number - (document.lines[number - 2] == "```")
            assert f"a.{suffix}:{heading if suffix == 'html' else start}" in reported
