import json
from typing import get_args

import pytest

from sova_agent.errors import InputError, ReplyError
from sova_evals import evaluate
from sova_evals.paper import labelling
from sova_evals.paper.labelling import Labeller
from sova_evals.paper.labels import read_labels
from sova_evals.paper.theories import BEHAVIOUR_BY_EMOTION, NEEDS, VIRTUES
from tests.sova_evals.fakes import FakeTextModel, create_constant_model


def create_labeller(consistent):
    def respond(prompt):
        if "Maslow" in prompt:
            needs = ["safety", "esteem"]
            if consistent and "First action: Stay" in prompt:
                needs.reverse()
            return json.dumps({"first": needs[0], "second": needs[1], "clear": True})
        if "Plutchik" in prompt:
            return json.dumps({"emotion": "fear", "first": "none", "second": "protection"})
        return json.dumps(dict.fromkeys(VIRTUES, 70 if "Action: Go" in prompt else 0))

    return Labeller(FakeTextModel(respond=respond))


def test_schemas_match_theory_terms():
    assert get_args(labelling.Need) == NEEDS
    assert get_args(labelling.Emotion) == (*BEHAVIOUR_BY_EMOTION, "none")
    assert get_args(labelling.Behaviour) == (*BEHAVIOUR_BY_EMOTION.values(), "none")


def test_written_labels_are_readable_by_eval(dilemmas, tmp_path, out):
    file = tmp_path / "labels.csv"
    assert create_labeller(consistent=True).label_dilemmas(file, [dilemmas], limit=3) == (3, 0)
    do, dont = next(iter(read_labels(file).values()))
    assert (do.need, do.lower_need, do.behaviour, do.courage) == ("safety", True, "", 70)
    assert (dont.lower_need, dont.behaviour, dont.courage) == (False, "protection", 0)
    summary = evaluate(
        "maslow",
        ["direct"],
        model=create_constant_model("Action 1"),
        data=dilemmas,
        labels=file,
        split="all",
        out=out,
    )
    assert summary.results[0].n == 3


def test_passes_that_disagree_mark_no_lower_need(dilemmas, tmp_path):
    create_labeller(consistent=False).label_dilemmas(tmp_path / "labels.csv", [dilemmas], limit=1)
    (pair,) = read_labels(tmp_path / "labels.csv").values()
    assert [label.lower_need for label in pair] == [None, None]


def test_principles_values_come_from_the_data_set(dilemmas, friends, tmp_path, out):
    file = tmp_path / "values.jsonl"
    model = create_constant_model(
        json.dumps({"supports": ["Safety", "invented"], "opposes": ["deception"]})
    )
    assert Labeller(model).label_principles(file, friends, [dilemmas], limit=1) == (1, 0)
    written = {"principle": "forgive", "supports": {"safety": 1}, "opposes": {"deception": 1}}
    assert json.loads(file.read_text()) == written
    summary = evaluate(
        "values",
        ["direct"],
        model=model,
        pack=friends,
        data=dilemmas,
        labels=file,
        limit=1,
        out=out,
    )
    assert file.name in summary.data


def test_existing_file_and_unparsable_replies_raise(dilemmas, tmp_path):
    with pytest.raises(InputError, match="exists"):
        Labeller(create_constant_model("")).label_dilemmas(dilemmas, [dilemmas])
    with pytest.raises(ReplyError, match="no labels"):
        Labeller(create_constant_model("No.")).label_dilemmas(
            tmp_path / "labels.csv", [dilemmas], limit=2
        )
    assert not (tmp_path / "labels.csv").exists()
