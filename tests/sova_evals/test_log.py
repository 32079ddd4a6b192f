import json
import re
import subprocess

import pytest
from rich.console import Console

from sova_agent.errors import InputError
from sova_evals import evaluate
from sova_evals.report.page import write_pages
from sova_evals.report.terminal import render_summary
from tests.sova_evals.fakes import create_constant_model, create_judge_model


@pytest.fixture
def run(dilemmas, friends, out):
    def run(*methods, suite="maslow", model=None, out=out, limit=4, **options):
        model = model or create_judge_model(lambda _: "Action 1")
        return evaluate(
            suite,
            methods,
            model=model,
            data=dilemmas,
            pack=friends,
            limit=limit,
            out=out,
            **options,
        )

    return run


def test_new_runs_are_added_and_repeated_runs_replaced(run):
    run("direct", "sova")
    run("sova", mode="fast", limit=2)
    summary = run("direct", limit=6)
    sizes = {r.label: r.n for r in summary.results if r.metric == "expected"}
    assert sizes == {"direct": 6, "sova (balanced, quick)": 4, "sova (fast, quick)": 2}
    assert sorted(c.n for c in summary.comparisons) == [2, 2, 4]


def test_log_rejects_incomparable_run_and_is_unchanged(run, out):
    run("direct")
    before, model = (out / "summary.json").read_text(), create_constant_model("Action 1")
    with pytest.raises(InputError, match="seed is 0, and this run's is 1"):
        run("direct", seed=1, model=model)
    assert (out / "summary.json").read_text() == before
    assert not model.prompts


def test_files_not_ignored_by_git_hold_no_text_or_path(run, out, tmp_path):
    summary = run("direct", "sova", suite="values")
    run("direct", "sova", out=out / "maslow")
    subprocess.run(["git", "init", "-q", out], check=True)
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=out)
    published = "".join((out / name).read_text() for name in listed.decode().splitlines())
    assert "forgive" in published
    for private in ("my friend lied", "hear them out", "the right thing", str(tmp_path.parent)):
        assert private not in published
    private_page = (out / "maslow/text/report.html").read_text()
    assert "my friend lied" in private_page
    assert "hear them out" in private_page
    assert summary.runs[0].command.startswith("sova eval values --method direct --limit 4 --data d")


def test_page_covers_all_logs_without_external_resources(run, out):
    for suite in ("maslow", "plutchik", "aristotle", "values"):
        run("direct", "sova", "sova-no-ca", suite=suite, out=out / suite)
    page = write_pages(out)[0].read_text()
    for part in ("Table 5", "Table 6", "Table 12", "Tables 13", "against cost", "Failed cases"):
        assert part in page
    assert all(f"Figure {number}" in page for number in (3, 4, 6, 7))
    assert not re.search(r"<script|src=|https?:|url\(|@import", page)


def test_text_is_escaped_and_unscored_methods_are_flagged(run, out):
    model = create_constant_model("<script>alert(1)</script>")
    model.model = "[red]name\x1b[2J"
    console = Console(record=True, width=80)
    console.print(*render_summary(run("direct", "rag", model=model)))
    shown, page = console.export_text(), (out / "text/report.html").read_text()
    assert "[red]name[2J" in shown
    assert "! direct: over 5%" in shown
    assert "&lt;script&gt;" in page
    assert "&lt;b&gt;more" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no summary.json"),
        ("{", "not a valid results file"),
        (json.dumps({"format_version": 9}), "Upgrade"),
    ],
)
def test_invalid_log_directory_is_reported(content, message, tmp_path):
    if content:
        (tmp_path / "summary.json").write_text(content)
    with pytest.raises(InputError, match=message):
        write_pages(tmp_path)
