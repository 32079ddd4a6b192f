"""What `sova build` and `sova show` print."""

import json

import pytest
from typer.testing import CliRunner

from sova_agent.cli import app
from sova_agent.cli.packs import _describe_inlining
from sova_agent.stores import open_store


def test_build_lists_size_and_unconditional_principles_and_show_gives_sections(tmp_path):
    rules = ["Never use emoji.", {"text": "Late checkout costs 30 euros.", "section": "Fees"}]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    pack = str(tmp_path / "pack")
    result = CliRunner().invoke(
        app, ["build", str(tmp_path / "rules.json"), "--quick", "--out", pack]
    )
    assert "Size: about 12 tokens. Inlined by default" in result.stdout
    assert result.stdout.endswith("not inlined: 1\n  Never use emoji. (rules.json:1)\n")
    principles = json.loads(CliRunner().invoke(app, ["show", pack, "--json"]).stdout)["principles"]
    assert [principle["section"] for principle in principles] == ["", "Fees"]


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (0, "Nothing is inlined"),
        (4000, "at least 16,000 tokens, or is unknown"),
        (4001, "If it is unknown, set inline_budget=4001"),
        (8001, "Not inlined by default"),
    ],
)
def test_summary_says_when_the_pack_is_inlined(tokens, expected):
    manifest = open_store("maslow").get_manifest().model_copy(update={"inline_tokens": tokens})
    assert expected in _describe_inlining(manifest)
