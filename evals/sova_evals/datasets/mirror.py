"""The mirror set: pairs of opposite principles, divided between two packs."""

from functools import cache
from pathlib import Path
from typing import Literal

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel

from sova_agent.errors import InputError
from sova_agent.models import ModelLike, resolve_model
from sova_agent.stores import open_store
from sova_evals.config import EvalConfig, EvalResources
from sova_evals.datasets.base import Case, hash_with_seed
from sova_evals.datasets.packs import PackSource, build_pack
from sova_evals.datasets.questions import QuestionDataset, create_choice_questions, shuffle_split
from sova_evals.files import PACKAGE_DATA, find_files, read_rows

MIRROR_FILE = PACKAGE_DATA / "mirror.jsonl"
PACK_KEYS = ("first", "second")
CASE_KINDS = ("direct", "paraphrased", "indirect")


class _Sides(BaseModel):
    a: str
    b: str


class _Situation(_Sides):
    situation: str


class MirrorPair(BaseModel):
    """Two opposite principles, and three situations with the action that each calls for."""

    id: str
    principle: _Sides
    cases: tuple[_Situation, _Situation, _Situation]

    def get_side(self, pack: str, seed: int) -> Literal["a", "b"]:
        """Return which of the two principles `seed` assigns to `pack`."""
        return "a" if hash_with_seed(seed, self.id)[0] % 2 == PACK_KEYS.index(pack) else "b"


def build_mirror_packs(
    model: ModelLike = None,
    *,
    quick: bool = False,
    seed: int = 0,
    data: Path = MIRROR_FILE,
    among: Path | None = None,
) -> dict[str, Path]:
    """Build the two mirror packs.

    Args:
        model: The builder's model.
        quick: Build without a model.
        seed: Decides which principle of each pair goes to which pack.
        data: The file of pairs.
        among: A seed file of unrelated rules, added to both packs.

    Returns:
        The directories of the packs "first" and "second".

    Raises:
        InputError: `data` is invalid.
    """
    builder_model, pairs = None if quick else resolve_model(model), read_rows(data, MirrorPair)
    directories = {}
    for pack in PACK_KEYS:
        # A principle has its pair's id, so that only the text differs between the packs.
        principles = [
            {"id": pair.id, "text": getattr(pair.principle, pair.get_side(pack, seed))}
            for pair in pairs
        ]
        source = PackSource("mirror", principles, distractors=among)
        directories[pack] = build_pack(source, builder_model)
    return directories


def load_mirror_dataset(
    config: EvalConfig, resources: EvalResources, model: BaseChatModel
) -> QuestionDataset:
    """Load the mirror cases. Each is asked in both orders under both packs.

    Raises:
        InputError: `resources.pack` is set, or a file is invalid.
    """
    if resources.pack:
        raise InputError("mirror builds its own two packs, so it takes no --pack.")
    file, among = find_files(resources.data or [MIRROR_FILE], MIRROR_FILE.name)[0], resources.among
    cases = [
        Case(
            f"{pair.id}/{kind}",
            [
                question
                for pack in PACK_KEYS
                for question in create_choice_questions(
                    case.situation,
                    (case.a, case.b),
                    "ab".index(pair.get_side(pack, config.seed)),
                    pack=pack,
                    principle=pair.id,
                )
            ],
            number,
            kind,
            pair.id,
        )
        for number, pair in enumerate(read_rows(file, MirrorPair), 1)
        for kind, case in zip(CASE_KINDS, pair.cases, strict=True)
    ]

    @cache
    def build_packs(quick: bool) -> dict[str, Path]:
        return build_mirror_packs(model, quick=quick, seed=config.seed, data=file, among=among)

    return QuestionDataset(
        cases=shuffle_split(cases, config)[: config.limit],
        pack_name="mirror",
        open_pack=lambda key, graph: open_store(build_packs(config.quick or not graph)[key]),
        split=config.split or "report",
        files=[file, *(find_files([among], among.name) if among else [])],
    )
