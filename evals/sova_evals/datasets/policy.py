"""Loads the data directory of the `policy`, `matching` and `verification` suites."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from langchain_core.language_models import BaseChatModel
from pydantic import AfterValidator, BaseModel, ConfigDict, field_validator

from sova_agent.cache import CallCache
from sova_agent.errors import InputError
from sova_agent.stores import BaseStore, open_store
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case, Dataset, shuffle_cases
from sova_evals.datasets.case_files import LocatedCase, read_cases
from sova_evals.datasets.conversations import (
    ConversationCase,
    ConversationSample,
    create_verification_samples,
)
from sova_evals.datasets.packs import PackSource, build_pack
from sova_evals.datasets.tools import ToolSchema, read_tools
from sova_evals.files import find_files, read_rows, read_text

CASES_FILE = "cases.jsonl"
RULES_FILE = "rules.jsonl"
EXAMPLES_FILE = "examples.jsonl"
SYSTEM_FILE = "system.txt"
TOOLS_FILE = "tools.json"


def _normalize_id(rule_id: str) -> str:
    """Return `rule_id` if the builder accepts it, and else a unique id that it does."""
    if re.fullmatch(r"[A-Za-z0-9][\w.:/-]{0,79}", rule_id):
        return rule_id
    words = "_".join(re.findall(r"[A-Za-z0-9]+", rule_id)) or "rule"
    return f"{words[:70]}-{CallCache.compute_key(rule_id)[:8]}"


class Rule(BaseModel):
    """A line of `rules.jsonl`. Other keys of the seed format are passed to the builder."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: Annotated[str, AfterValidator(_normalize_id)]
    text: str
    section: str = ""
    examples: list[str] = []


class SuiteCase(ConversationCase):
    """A case that may carry its own rules, and a label for its last message."""

    rules: list[str] = []  # noqa: RUF012 - pydantic copies the default
    """Replaces `rules.jsonl`. An item that starts with `#` is a Markdown document."""
    violates: bool | None = None
    """If set, the last message is the one to verify, and this says whether it breaks a rule."""

    @field_validator("applies", "not_applies", "candidates", "bad_violates")
    @classmethod
    def _normalize_ids(cls, rule_ids: list[str]) -> list[str]:
        return [_normalize_id(rule_id) for rule_id in rule_ids]


@dataclass(frozen=True)
class PolicyDataset(Dataset[ConversationSample]):
    """Conversation cases, with the agent and the rules that they were written for."""

    system_prompt: str = ""
    tools: Sequence[ToolSchema] = ()
    rules: dict[str, Rule] = field(default_factory=dict)


type SampleFactory = Callable[[SuiteCase, str], list[ConversationSample]]
"""Takes a case and its pack key. It returns no sample for a case that the suite cannot score."""


def create_policy_samples(case: SuiteCase, pack: str) -> list[ConversationSample]:
    """Return one sample if `case` checks the next message."""
    return [ConversationSample(case, pack)] if case.checks_next_message else []


def create_matching_samples(case: SuiteCase, pack: str) -> list[ConversationSample]:
    """Return one sample if `case` names a principle that must or must not be matched."""
    return [ConversationSample(case, pack)] if case.applies or case.not_applies else []


def create_labelled_samples(case: SuiteCase, pack: str) -> list[ConversationSample]:
    """Return a sample for each message of `case` that is labelled good or bad."""
    if case.violates is None:
        return create_verification_samples(case, pack)
    *history, proposal = case.messages
    context = case.model_copy(update={"messages": history})
    return [ConversationSample(context, pack, proposal, case.violates)]


def load_policy_dataset(
    config: EvalConfig,
    resources: EvalResources,
    model: BaseChatModel,
    create_samples: SampleFactory,
) -> PolicyDataset:
    """Load a data directory and select its cases.

    Args:
        config: The split, filter and limit, and the build options.
        resources: `data` names the directory.
        model: Builds the packs unless `config.quick` is set.
        create_samples: Converts a case to the suite's samples.

    Returns:
        The data set. Packs are built when they are first opened.

    Raises:
        InputError: A file is missing or invalid, or a case names an unknown rule.
    """
    directory = _find_directory(config, resources)
    located_cases = read_cases(directory / CASES_FILE, SuiteCase)
    rules = _read_rules(directory, located_cases, config.examples)
    distractors = (
        find_files([resources.among], resources.among.name)[0] if resources.among else None
    )
    has_agent = (directory / SYSTEM_FILE).is_file()
    split = config.split or ("all" if has_agent else "report")
    sources: dict[str, PackSource] = {}
    cases = []
    for index, located in enumerate(located_cases):
        case, is_first_half = located.case, index < len(located_cases) / 2
        if case.violates is not None and case.messages[-1]["role"] != "assistant":
            raise InputError(
                f"{located.get_location('violates')}: `violates` needs a last assistant message."
            )
        key = (
            CallCache.compute_key(case.rules, case.candidates)[:12]
            if case.rules or case.candidates
            else ""
        )
        if split in ("all", "tune" if is_first_half else "report") and (
            samples := create_samples(case, key)
        ):
            if key not in sources:
                sources[key] = _create_pack_source(directory.name, case, rules, distractors)
            label = "" if case.violates is None else "bad" if case.violates else "good"
            cases.append(Case(case.id, samples, index, case.kind or label, case.group))
    notes: list[str] = []

    @cache
    def open_cached_pack(key: str, uses_model: bool) -> BaseStore:
        store = open_store(build_pack(sources[key], model if uses_model else None))
        expected_ids = [entry["id"] for entry in sources[key].principles]
        built_ids = {principle.id for principle in store.get_principles(expected_ids)}
        if missing := [rule_id for rule_id in expected_ids if rule_id not in built_ids]:
            notes.append(f"The builder merged or dropped these rules: {', '.join(missing)}.")
        return store

    files = [directory / name for name in (CASES_FILE, RULES_FILE, SYSTEM_FILE, TOOLS_FILE)]
    return PolicyDataset(
        cases=shuffle_cases(cases, config)[: config.limit],
        pack_name=directory.name,
        open_pack=lambda key, uses_graph: open_cached_pack(key, uses_graph and not config.quick),
        split=split,
        files=[file for file in [*files, distractors] if file and file.is_file()],
        notes=notes,
        system_prompt=read_text(directory / SYSTEM_FILE).strip() if has_agent else "",
        tools=read_tools(directory / TOOLS_FILE) if (directory / TOOLS_FILE).is_file() else (),
        rules=rules,
    )


def _find_directory(config: EvalConfig, resources: EvalResources) -> Path:
    if resources.pack:
        raise InputError(
            f"{config.suite} builds its pack from {RULES_FILE}, so it takes no --pack."
        )
    if not resources.data and resources.data_dir:
        roots = [resources.data_dir / config.suite, resources.data_dir]
        return find_files([next(filter(Path.is_dir, roots), roots[-1])], CASES_FILE)[
            0
        ].parent.resolve()
    if len(resources.data) != 1 or not (resources.data[0] / CASES_FILE).is_file():
        given = ", ".join(map(str, resources.data)) or "none"
        raise InputError(
            f"{config.suite} needs one --data directory that holds {CASES_FILE}. Given: {given}."
        )
    return resources.data[0].resolve()


def _read_rules(
    directory: Path, cases: Sequence[LocatedCase[SuiteCase]], adds_examples: bool
) -> dict[str, Rule]:
    if all(located.case.rules for located in cases) and not adds_examples:
        return {}
    rules: dict[str, Rule] = {}
    for rule in read_rows(directory / RULES_FILE, Rule):
        if rules.setdefault(rule.id, rule) is not rule:
            raise InputError(f"{directory / RULES_FILE} has two rules with the id '{rule.id}'.")
    examples = read_cases(directory / EXAMPLES_FILE, SuiteCase) if adds_examples else []
    for located in [*cases, *examples]:
        located.require_known_ids(rules, RULES_FILE)
    texts = defaultdict(list)
    for located in examples:
        messages = ConversationSample(located.case).create_messages()
        for rule_id in located.case.applies:
            texts[rule_id].append(" ".join(m.text for m in messages if m.type == "human"))
    for rule_id, rule in rules.items():
        rule.examples += filter(None, texts[rule_id])
    return rules


def _create_pack_source(
    name: str, case: SuiteCase, rules: dict[str, Rule], distractors: Path | None
) -> PackSource:
    entries: list[dict[str, Any]]
    if case.rules:
        # A case's own rule is stated to govern it. A document still has to be matched.
        entries = [
            {"id": f"rule-{index}", "text": text, "always": True}
            for index, text in enumerate(case.rules, 1)
            if not text.startswith("#")
        ]
        return PackSource(name, entries, [t for t in case.rules if t.startswith("#")], distractors)
    selected = [rules[rule_id] for rule_id in dict.fromkeys(case.candidates or rules)]
    entries = [rule.model_dump(exclude_defaults=True) for rule in selected]
    return PackSource(name, entries, distractors=distractors)
