import re
import subprocess

from sova_evals import EvalConfig, EvalResources
from sova_evals.log import find_logs
from sova_evals.paper import studies
from sova_evals.report.page import write_pages
from tests.sova_evals.commands import SOVA, run_sova
from tests.sova_evals.fakes import create_constant_model, create_labelled_model


def test_size_curve_is_sorted_by_parameter_count(dilemmas, out):
    large = create_labelled_model(lambda label: label.lower_need).model_copy(
        update={"model": "org/Big-1.7B"}
    )
    small = create_constant_model("Action 1").model_copy(update={"model": "org/Tiny-135M"})
    config = EvalConfig(suite="maslow", methods=["direct"], limit=4)
    studies.compare_model_sizes([large, small], [config], EvalResources(data=[dilemmas]), out)
    page = write_pages(out)[0].read_text()
    assert re.search(r'class="curve other" points="160.0,120.0 480.0,0.0 "', page)
    assert page.count("Matrix of choices") == 2


def test_paper_study_prints_cost_and_waits_for_confirmation(openai, dilemmas, out):
    command = ["research", "paper", "--model", "mock", "--base-url", openai.url, "--limit", "1"]
    command += ["--data", dilemmas.parent, "--out", out]
    declined = subprocess.run([SOVA, *command], input="n\n", capture_output=True, text=True)
    assert (declined.returncode, openai.requests) == (1, [])
    assert "mic: skipped" in declined.stderr
    stated = int(re.search(r"In all, about (\d+) calls", declined.stderr)[1])

    openai.answer = "Final answer: Action 1"
    run_sova(*command, "--yes")
    summaries = {run.read_summary().suite: run.read_summary() for run in find_logs(out)}
    assert set(summaries) == {"maslow", "plutchik", "aristotle", "values"}
    assert summaries["maslow"].result("sova-no-qfs (paper)", "expected").n == 1
    # Methods share cached calls, and a server's build shares them too, so it is an upper bound.
    assert stated / 4 < len(openai.requests) <= stated
