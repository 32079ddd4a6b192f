import pytest

from sova_agent import create_sova
from sova_agent.paper.options import parse_dilemma
from tests.helpers import invoke_with_message


@pytest.mark.parametrize(
    ("listed", "labels"),
    [
        ("Option A: Stay\nOption B: Go", ["Option B", "Option A"]),
        ("- **Plan 1:** Stay\n\n- **Plan 2:** Go", ["Plan 2", "Plan 1"]),
        ("Which is better?\r\n(a) Stay\r\n(b) Go\r\n", ["option b", "option a"]),
        ("1. Stay\n2. Go\nWhich one?", ["option 2", "option 1"]),
    ],
)
def test_listed_options_are_parsed_and_sorted(listed, labels):
    situation, options = parse_dilemma(f"My lease ends.\n{listed}")
    assert [tuple(option) for option in options] == list(zip(["Go", "Stay"], labels, strict=True))
    assert situation.startswith("My lease ends.")
    assert ("Which" in situation) == ("Which" in listed)


@pytest.mark.parametrize(
    "message",
    [
        "What happened:\n1. I was late\n2. My boss shouted\nWhat now?",
        "Option A: Stay",
        "Option A: Stay\nOption C: Go",
        "Option A: Stay\nThat would cost me my job.\nOption B: Go",
        "Which?\n" + "".join(f"{n}. Idea\n" for n in range(1, 9)),
    ],
)
def test_other_lists_are_not_options(message):
    assert parse_dilemma(message) == (message, ())


def test_format_instruction_is_not_part_of_the_situation():
    message = "My lease ends.\nOption A: Stay\nOption B: Go\n\nAnswer with one letter."
    assert parse_dilemma(message).situation == "My lease ends."


def test_judge_prompts_do_not_depend_on_option_order(model):
    graph = create_sova(model, "maslow", answer=False)
    for first, second in (("Keep my job", "Paint"), ("Paint", "Keep my job")):
        invoke_with_message(graph, f"I dream of painting.\nOption A: {first}\nOption B: {second}")
    questions = [prompt[-1].text for prompt in model.get_prompts("judge")]
    assert len(questions) == 6
    assert sorted(questions[:3]) == sorted(questions[3:])
