import pytest

from sova_agent.errors import SeedError


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "<title>Acme</title><nav>Sign in</nav><h1>Desk</h1><p>Never:<ul><li>Lend <b>keys</b>."
            "<li>Nap.</ul><p>Be kind.<script>go()</script>",
            ["Desk: Never:\n- Lend keys.\n- Nap.", "Desk: Be kind."],
        ),
        (
            '<ul class="lst-kix_q-0"><li>Never:</ul><ul class="lst-kix_q-1"><li>Nap.</ul>',
            ["Never:\n- Nap."],
        ),
        ("<ul><li>Never:</li><ul><li>Nap.</ul></ul>", ["Never:\n- Nap."]),
        (
            "<style>.x{text-decoration:line-through}</style><p>Wait <i class=x>9</i> 5 days."
            '<p style="text-decoration: line-through">Nap.<p><strike>Shout.</strike>',
            ["Wait 5 days."],
        ),
        ("<p>Allow 2<sup>8</sup> tries by the 1<sup>st</sup>.", ["Allow 2^8 tries by the 1st."]),
        (
            "<form><button>If it rains</button><div>Shut the pool.</div></form>",
            ["If it rains: Shut the pool."],
        ),
        (
            "<details><summary>If it rains</summary><p>Never swim.<p>Always mop.</details>"
            "<p>Smile.",
            ["If it rains:\nNever swim.\nAlways mop.", "Smile."],
        ),
        (
            '<p>Lend bikes<a id=r href="#n"><sup>1</sup></a><p>Smile.'
            '<p id=n><a href="#r"><sup>^</sup></a> Not in snow.',
            ["Lend bikes (Not in snow.)", "Smile."],
        ),
        ("<dl><dt>Minors<dd>Refuse them.</dl>", ["Minors:\nRefuse them."]),
        ("<p>Never:<ol type=a start=2><li>Nap.</ol>", ["Never:\nb. Nap."]),
        (
            "<table><tr><th>Who<th>Allowed<th>Forbidden<tr><td rowspan=2>Staff<td>Tea<td>Gin"
            "<tr><td><img alt=none><td>Rum<tr><td colspan=2>Guests<td>Ale</table>",
            [
                "Who: Staff; Allowed: Tea; Forbidden: Gin",
                "Who: Staff; Allowed: none; Forbidden: Rum",
                "Who: Guests; Allowed: Guests; Forbidden: Ale",
            ],
        ),
        (
            "<table><tr><th>Drink<th>Time<tr><td colspan=2>Forbidden<tr><td>Gin<td>Noon</table>",
            ["Forbidden\n- Drink: Gin; Time: Noon"],
        ),
        (
            "<table><tr><td>Tea<td>Allowed<tr><td>Gin<td>Forbidden</table>",
            ["Tea | Allowed\n- Gin | Forbidden"],
        ),
    ],
)
def test_structure(read_texts, content, expected):
    assert read_texts("a.html", content) == expected


def test_deep_nesting_is_rejected(read):
    with pytest.raises(SeedError, match="nested too deeply"):
        read("a.html", "<div>" * 2000 + "Be kind.")
