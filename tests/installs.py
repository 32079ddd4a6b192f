"""Clean installs outside the checkout. They need the network, so `make installs` runs them."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import DESK, SMALL_MODEL
from tests.helpers import KETTLE

ROOT = Path(__file__).parents[1]


def run_uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, timeout=900)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    run_uv("build", "--wheel", "--out-dir", directory := tmp_path_factory.mktemp("dist"), ROOT)
    return next(directory.glob("*.whl"))


@pytest.fixture
def install(tmp_path, openai, monkeypatch):
    """Return a function that installs requirements and returns a runner for their programs."""
    monkeypatch.setenv("SOVA_MODEL", "mock")
    monkeypatch.setenv("SOVA_BASE_URL", openai.url)
    (tmp_path / "desk.yaml").write_text(DESK)

    def run_program(program, *arguments):
        command = [tmp_path / "env" / "bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    def install_requirements(*requirements):
        run_uv("venv", "--python", sys.executable, tmp_path / "env")
        run_uv("pip", "install", "--python", tmp_path / "env", *requirements)
        return run_program

    return install_requirements


def assert_build_and_ask_work(run):
    build_result = run("sova", "build", "desk.yaml", "--out", "desk")
    assert build_result.returncode == 0, build_result.stderr
    ask_result = run("sova", "ask", KETTLE, "--pack", "desk", "--json")
    assert json.loads(ask_result.stdout)["guidance"]["principles"][0]["id"] == "refunds"


def read_word_file(run, directory):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = "<body><p><r><t>Always tell the customer the truth.</t></r></p></body>"
    with zipfile.ZipFile(directory / "rules.docx", "w") as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{namespace}">{body}</document>')
    return run("sova", "build", "rules.docx", "--out", "word", "--quick")


def run_dialogue_eval(run, directory):
    (directory / "dialogue.txt").write_text("Hello . __eou__ Here I am . __eou__\n")
    return run("sova", "eval", "dailydialog", "--data", "dialogue.txt", "--out", "dialogue")


def run_embedded_model(run, directory):
    return run("sova", "ask", KETTLE, "--model", f"local:{SMALL_MODEL}")


EXTRA_COMMANDS = {
    "loaders": read_word_file,
    "evals": run_dialogue_eval,
    "local": run_embedded_model,
}


def test_wheel_contains_only_three_packages(wheel):
    top_level_names = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level_names if "dist-info" not in name} == {
        "sova_agent",
        "kg_builder",
        "sova_evals",
    }


def test_base_install_has_no_torch_or_warnings_and_reports_missing_extras(install, tmp_path):
    run = install(f"git+{ROOT.as_uri()}")
    assert_build_and_ask_work(run)
    imports = "import kg_builder, sova_evals; from sova_agent import SovaMiddleware, create_sova"
    assert run("python", "-W", "error", "-c", imports).stderr == ""
    assert "No module named 'torch'" in run("python", "-c", "import torch").stderr
    for extra, run_command in EXTRA_COMMANDS.items():
        assert f"`{extra}` extra" in run_command(run, tmp_path).stderr


@pytest.mark.parametrize("extra", EXTRA_COMMANDS)
def test_each_extra_works_alone(install, wheel, tmp_path, extra):
    result = EXTRA_COMMANDS[extra](install(f"{wheel}[{extra}]"), tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "extra", [["--extra=vllm"], ["--extra=train", "--constraints", ROOT / "constraints.txt"]]
)
def test_large_extras_resolve(extra):
    run_uv("pip", "compile", "--python", sys.executable, ROOT / "pyproject.toml", *extra)


def test_lowest_allowed_versions_work(install, wheel, tmp_path):
    # With `-r pyproject.toml`, uv treats the project's requirements as direct dependencies.
    lowest_options = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml"]
    run = install(*lowest_options, *(f"--extra={extra}" for extra in EXTRA_COMMANDS), wheel)
    assert_build_and_ask_work(run)
    for run_command in EXTRA_COMMANDS.values():
        assert (result := run_command(run, tmp_path)).returncode == 0, result.stderr
