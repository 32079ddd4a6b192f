"""The manual's code runs, and its diagrams are those of the compiled graphs."""

import logging
import re
import runpy
import shlex
from pathlib import Path

import pytest
from langchain_core.tools import tool
from typer.testing import CliRunner

from kg_builder.graph import create_builder
from sova_agent import create_sova
from sova_agent.cli import app
from tests.helpers import create_scripted_model, create_tool_call

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def use_mock_endpoint(openai, monkeypatch, tmp_path):
    monkeypatch.setenv("SOVA_MODEL", "mock")
    monkeypatch.setenv("SOVA_BASE_URL", openai.url)
    monkeypatch.chdir(tmp_path)


def extract_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_python_blocks(page, **names):
    exec("\n".join(extract_blocks(page, "python")), {"__name__": "page", **names})


def run_command(line):
    return CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)


def test_readme_stops_the_call_that_it_shows(capsys):
    @tool
    def get_guest() -> str:
        """Look up the guest."""
        return "Ada"

    @tool
    def cancel_booking() -> str:
        """Cancel the booking."""
        raise AssertionError

    (policy,) = extract_blocks("README.md", "yaml")
    Path("policy.yaml").write_text(policy)
    assert run_command(re.search("sova build.*", policy)[0]).exit_code == 0
    model = create_scripted_model(create_tool_call("cancel_booking"), "Who are you?")
    run_python_blocks("README.md", model=model, get_guest=get_guest, cancel_booking=cancel_booking)
    assert [capsys.readouterr().out] == extract_blocks("README.md", "text")


def test_tutorial_runs_and_its_cases_catch_a_broken_principle(monkeypatch, capsys):
    policy, cases = extract_blocks("docs/tutorial.md", "yaml")
    Path("bikes.yaml").write_text(policy)
    Path("cases.yaml").write_text(cases)
    build, explain, test = "".join(extract_blocks("docs/tutorial.md", "sh")).splitlines()
    assert [run_command(line).exit_code for line in (build, explain, test)] == [0, 0, 0]

    model = create_scripted_model(
        create_tool_call("refund", "1", rental_id="R7", amount=80),
        create_tool_call("get_rental", "2", rental_id="R7"),
        create_tool_call("refund", "3", rental_id="R7", amount=80),
        "Done.",
    )
    monkeypatch.setattr("sova_agent.models.resolve_model", lambda: model)
    run_python_blocks("docs/tutorial.md")
    lines = capsys.readouterr().out.splitlines()
    assert {"Done.", "look-up-first revise", "refund-cap interrupt"} <= set(lines)

    Path("bikes.yaml").write_text(re.sub("When a bike is stolen.*", "See annex F.", policy))
    assert [run_command(line).exit_code for line in (build, test)] == [0, 1]


def test_integration_page_runs_and_every_answer_is_steered(openai):
    run_python_blocks("docs/integration.md")
    answers = openai.get_requests("answer")
    assert len(answers) >= 8
    assert all("<guidance>" in str(body["messages"][1:]) for body in answers)


def test_verification_page_runs(monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger("sova_agent.audit"), "handlers", [])
    Path("bookings.yaml").write_text(*extract_blocks("docs/verification.md", "yaml"))
    assert run_command("sova build bookings.yaml --quick --out packs/bookings").exit_code == 0
    run_python_blocks("docs/verification.md")
    assert "Never state a full card number." in capsys.readouterr().out
    assert "no-card-numbers" in Path("audit.jsonl").read_text()


@pytest.mark.parametrize("example", ["as_node", "guidance_only", "tool_agent"])
def test_example_runs_as_a_script(example, openai, capsys):
    runpy.run_path(str(ROOT / "graphs" / f"{example}.py"), run_name="__main__")
    assert "Here is my answer." in capsys.readouterr().out
    assert "<guidance>" in str(openai.requests[-1]["messages"][1:])


def test_diagrams_have_the_graphs_edges(model):
    graphs = {"docs/architecture.md": create_sova(model), "docs/packs.md": create_builder(None)}
    for page, graph in graphs.items():
        (diagram,) = extract_blocks(page, "mermaid")
        edges = {(edge.source, edge.target) for edge in graph.get_graph().edges}
        expected = {edge for edge in edges if not {"__start__", "__end__"} & set(edge)}
        assert set(re.findall(r"(\w+) -\.?-> (\w+)", diagram)) == expected


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_and_anchors_resolve(page):
    def has_target(name, anchor):
        target = page.parent / name if name else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not has_target(*link)] == []
