import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from kg_builder.viewer import render_page
from sova_agent.pack import Check, Community, Entity, Manifest, Pack, Principle, Relation

MARKUP = '</script><!--<script>document.title="x"</script><img src=x onerror=alert(1)> $data &lt;'


def create_pack(count, transform=str):
    """Twenty top communities at most, each split into tens."""
    principles = [
        Principle(
            id=f"p{i}",
            text=transform(f"Keep rule {i}."),
            source=transform(f"a.csv:{i}"),
            examples=[transform("?")],
        )
        for i in range(count)
    ]
    communities = []
    top_size = max(20, count // 20)
    for level, size in enumerate([top_size, 10]):
        for start in range(0, count, size):
            members = [p.id for p in principles[start : start + size]]
            communities.append(
                Community(
                    id=f"{level}-{start // size}",
                    level=level,
                    parent=f"0-{start // top_size}" if level else None,
                    title=transform(f"Group {level}-{start // size}"),
                    rule=transform("Keep them."),
                    findings=[transform("They agree.")],
                    rating=5,
                    size=len(members),
                    principles=members,
                )
            )
    entities = [Entity(id=f"e{i}", name=transform(f"value {i}"), kind="value") for i in range(7)]
    relations = [
        Relation(source=f"p{i}", target=f"e{i % 7}", kind="supports") for i in range(count)
    ]
    manifest = Manifest(name=transform("desk"), seed_hash="", model=None, embedder="", dimensions=0)
    return Pack(manifest, principles, entities, relations, communities, np.empty((0, 0)))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a pack's page. Any error, dialog or request for something else fails the test."""
    page, file, errors = browser.new_page(), tmp_path / "page.html", []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda error: errors.append(error))
    page.on("request", lambda request: request.url == file.as_uri() or errors.append(request.url))

    def open_page(pack):
        file.write_text(render_page(pack), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert errors == []


def test_navigation_from_top_level_to_principle_and_back(open_page):
    page = open_page(create_pack(60))
    colours = page.eval_on_selector_all(
        ".dot circle", "all => all.map(c => getComputedStyle(c).fill)"
    )
    assert (len(colours), len(set(colours))) == (60, 3)
    page.locator(".disc .count").nth(1).click()
    expect(page.locator("main")).to_contain_text("They agree.")
    page.locator(".dot").first.click()
    expect(page.locator("h1")).to_have_text("Keep rule 20.")
    expect(page.locator("main")).to_contain_text("a.csv:20")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Group 0-1")


def test_search_filters_and_selects_principles(open_page):
    page = open_page(create_pack(60))
    page.fill("#search", "RULE 42")
    expect(page.locator("h1")).to_have_text("1 match")
    expect(page.locator(".dot:not(.faded)")).to_have_count(1)
    page.click(".row")
    expect(page.locator("h1")).to_have_text("Keep rule 42.")


def test_markup_is_rendered_as_text(open_page):
    page = open_page(create_pack(3, lambda text: MARKUP + text))
    for fragment, text in [
        ("c0", "Group 0-0"),
        ("p1", "Keep rule 1."),
        ("e0", "value 0"),
        ("", "desk"),
    ]:
        page.evaluate("address => location.hash = address", fragment)
        expect(page.locator("h1")).to_have_text(MARKUP + text)
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.title() == f"{MARKUP}desk · SoVA"


def test_large_pack_is_truncated_with_a_note(open_page):
    page = open_page(create_pack(100_000))
    assert len(page.content()) < 2_000_000
    expect(page.locator(".disc")).to_have_count(20)
    expect(page.locator("main")).to_contain_text("100,000 principles")
    expect(page.locator("main")).to_contain_text("5,000 most typical")
    page.locator(".row").last.click()
    expect(page.locator("main")).to_contain_text("a.csv:95000")


def test_principle_shows_its_section_tools_check_and_links(open_page):
    pack = create_pack(3)
    rule, exception, _ = pack.principles
    rule.section, rule.text = MARKUP, f"{MARKUP}: {rule.text}"
    rule.tools, rule.on_violation = ["issue_refund"], "block"
    rule.check = Check(after_tools=["get_order", "get_user"], avoids=MARKUP)
    rule.exceptions, rule.cites, exception.exception_to = ["p1"], ["omitted"], ["p0"]
    page = open_page(pack)
    page.fill("#search", "issue_refund")
    page.click(".row")
    expect(page.locator("h1")).to_have_text("Keep rule 0.")
    expect(page.locator("main small").first).to_have_text(MARKUP)
    expect(page.locator("code")).to_have_text(
        ["issue_refund", "get_order, get_user", MARKUP, "block"]
    )
    expect(page.locator("section", has_text="Refers to")).to_contain_text("omitted")
    page.locator("section", has_text="Exceptions").locator(".row").click()
    expect(page.locator("section", has_text="Exception to")).to_contain_text("Keep rule 0.")
