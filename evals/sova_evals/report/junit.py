"""Formats the outcomes of `sova test` as JUnit XML."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree import ElementTree

from sova_evals.testing import CaseOutcome


def format_junit(outcomes: Sequence[CaseOutcome]) -> str:
    """Return a `testsuites` document, with one `testsuite` for each file of cases."""
    root = _add_element(ElementTree.Element("root"), "testsuites", **_count_outcomes(outcomes))
    for path, group in groupby(outcomes, key=lambda outcome: outcome.located.path):
        members = list(group)
        suite = _add_element(root, "testsuite", name=path, **_count_outcomes(members))
        for outcome in members:
            testcase = _add_element(
                suite,
                "testcase",
                name=outcome.located.case.id,
                classname=path.stem,
                file=path,
                line=outcome.located.lines[()],
                time=f"{outcome.seconds:.3f}",
            )
            if problems := [*outcome.errors, *outcome.failures]:
                tag = "error" if outcome.errors else "failure"
                element = _add_element(testcase, tag, message=problems[0])
                element.text = "\n".join(map(_strip_unprintable, problems))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _count_outcomes(outcomes: Sequence[CaseOutcome]) -> dict[str, object]:
    return {
        "tests": len(outcomes),
        "failures": sum(bool(outcome.failures and not outcome.errors) for outcome in outcomes),
        "errors": sum(bool(outcome.errors) for outcome in outcomes),
        "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    }


def _add_element(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
    attributes = {name: _strip_unprintable(str(value)) for name, value in values.items()}
    return ElementTree.SubElement(parent, tag, attributes)


def _strip_unprintable(text: str) -> str:
    """XML 1.0 cannot represent control characters, even escaped."""
    return "".join(filter(str.isprintable, text))
