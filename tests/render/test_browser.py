"""Reports as a reader sees them, on a laptop, on a phone and on paper."""

import re

import numpy as np
import pytest
from render import browsers
from render.awkward import HOSTILE, hostile_fit, table

import betahat as bh
from betahat.render.report.document import Report, Section, write_report

LAPTOP, PHONE, PAPER = 1366, 375, 680
RESPONSE, PREDICTOR = "كتلة الجسم", "طول الزعنفة"
TITLE = "</title><script>alert(1)</script>" + "W" * 150


def named(y, x, g, levels, scale=1.0):
    data = table()
    columns = {y: scale * np.exp(data["y"] / 2), x: scale * data["x"], g: np.resize(levels, 60)}
    return bh.fit(f"`{y}` ~ `{x}` * `{g}`", columns)


def wide_table(path):
    columns = {"term": ["a_rather_long_name_of_a_term", "b"]} | {f"c{j}": [31.698961, -0.0012345] for j in range(12)}
    write_report(path, Report("Wide", "", [], [Section("Table", [bh.Table(columns)])], False))


REPORTS = {
    "houses": lambda path: bh.fit("log(price) ~ age * type + log(area)", "example:houses").report(path),
    "sunspots": lambda path: bh.ar("sunspots", "example:sunspots", time="year").report(path),
    "search": lambda path: bh.select("y ~ x + z + twice + w + g", table(), method="forward").report(path),
    "long": lambda path: named(
        "Total household income before taxes in the last year",
        "Total household income before taxes in the first year",
        "How satisfied are you with the service",
        [f"Satisfied with the {part} of the service, on the whole" for part in ("price", "speed", "manner")],
        1e9,
    ).report(path),
    "chinese": lambda path: named(
        "企鹅在繁殖季节开始时测量的平均体重克数",
        "从肩部到尖端测量的鳍状肢长度毫米数值",
        "根据形态学特征鉴定的企鹅物种分类名称",
        [f"南极半岛西部帕尔默群岛的{kind}企鹅在夏季的全部种群" for kind in ("阿德利", "巴布亚", "帽带")],
    ).report(path),
    "arabic": lambda path: named(RESPONSE, PREDICTOR, "النوع", ["أديلي", "جنتو", "شريط الذقن"]).report(path),
    "hostile": lambda path: hostile_fit().report(path, title=TITLE),
    "wide": wide_table,
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def page(name):
        if not (path := folder / f"{name}.html").exists():
            REPORTS[name](path)
        return path

    return page


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("profile")) as started:
        yield started


def each(browser, selector, function):
    return browser.run(f"() => [...document.querySelectorAll({selector!r})].map({function})")


OVERFLOWING = """element => {
    const frame = element.closest("svg")?.getBoundingClientRect(), box = element.getBoundingClientRect();
    const scroller = element.parentElement.closest(".bh-scroll");
    const out = frame && element.tagName == "text"
        ? box.left < frame.left - 3 || box.right > frame.right + 3 || box.top < frame.top - 5
            || box.bottom > frame.bottom + 3
        : !element.parentElement.closest("svg") && !(scroller && getComputedStyle(scroller).overflowX == "auto")
            && box.right > innerWidth + 0.5;
    return out ? element.outerHTML.slice(0, 200) : "";
}"""
TYPE_SIZE = """text => {
    const svg = text.closest("svg");
    return parseFloat(getComputedStyle(text).fontSize) * svg.getBoundingClientRect().width / svg.viewBox.baseVal.width;
}"""
BROKEN_NUMBERS = r"""() => {
    const broken = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (walker.nextNode())
        for (const found of walker.currentNode.data.matchAll(/(p [=<] )?\d[\d.]*e-\d+|p = [\d.]*\d/g)) {
            const range = document.createRange();
            range.setStart(walker.currentNode, found.index);
            range.setEnd(walker.currentNode, found.index + found[0].length);
            if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(found[0]);
        }
    return broken;
}"""


@pytest.mark.parametrize("name", REPORTS)
def test_a_page_fits_every_screen_and_prints_whole(browser, pages, name):
    for width, media in ((320, "screen"), (PHONE, "screen"), (PAPER, "print"), (LAPTOP, "screen")):
        browser.show(pages(name), width, media=media)
        assert list(filter(None, each(browser, "body *", OVERFLOWING))) == [], width
        assert browser.run("() => document.documentElement.scrollWidth") <= width
        assert browser.run(BROKEN_NUMBERS) == [], width
        assert width not in (PHONE, LAPTOP) or min(each(browser, "svg text", TYPE_SIZE), default=9) >= 9, width
    if isinstance(browser, browsers.Chromium):
        assert browser.events == [pages(name).as_uri()]


@pytest.mark.parametrize("name", ["houses", "sunspots", "chinese"])
def test_the_first_screen_names_the_problems_and_links_to_them(browser, pages, name):
    browser.show(pages(name), LAPTOP)
    problems = each(browser, "#what-is-wrong .alarm", "card => '#' + card.id")
    links = each(browser, "header a", "a => [a.getAttribute('href'), a.textContent, a.getBoundingClientRect().bottom]")
    seen = {target: text for target, text, bottom in reversed(links) if bottom < 657}
    assert problems and all(re.sub(r"\W+", "-", seen[target]) in target for target in problems)
    assert seen["#what-is-wrong"].startswith(f"{len(problems)} problem")
    ids = each(browser, "[id]", "element => '#' + element.id")
    assert len(set(ids)) == len(ids) and set(each(browser, "[href^='#']", "e => e.getAttribute('href')")) <= set(ids)
    assert name == "chinese" or not each(browser, "figure:not(:has(figcaption))", "figure => 1")


@pytest.mark.parametrize("name", ["long", "chinese"])
def test_long_names_stay_apart_and_leave_room_for_the_picture(browser, pages, name):
    browser.show(pages(name), LAPTOP)
    (labels,) = each(browser, "svg[aria-label^=Coeff]", "s => [...s.querySelectorAll('text')].map(t => t.textContent)")
    assert len(set(labels)) == len(labels)
    shares = each(browser, "clipPath rect", "r => r.width.baseVal.value / r.closest('svg').viewBox.baseVal.width")
    assert len(shares) > 8 and min(shares) > 0.35
    assert not any(re.fullmatch(r"1e.?\d+", text) for text in each(browser, "svg text", "t => t.textContent"))


def test_arabic_names_keep_their_places(browser, pages):
    browser.show(pages("arabic"), LAPTOP)
    left_edge = """(element, name) => {
        const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = document.createRange();
        while (walker.nextNode() && !walker.currentNode.data.includes(name));
        const start = walker.currentNode.data.indexOf(name);
        range.setStart(walker.currentNode, start);
        range.setEnd(walker.currentNode, start + name.length);
        return range.getBoundingClientRect().left;
    }"""
    edges = f"e => [{RESPONSE!r}, {PREDICTOR!r}].map(name => ({left_edge})(e, name))"
    for response, predictor in each(browser, "h1, pre", edges):
        assert response < predictor
    sentence = f"""() => {{
        const items = [...document.querySelectorAll("li, td")];
        const item = items.find(e => e.textContent.includes("{PREDICTOR}, {RESPONSE}"));
        item.style.whiteSpace = "nowrap";
        return ({edges})(item);
    }}"""
    response, predictor = browser.run(sentence)
    assert predictor < response


def test_a_wide_table_scrolls_by_keyboard_and_no_column_covers_another(browser, pages):
    browser.show(pages("wide"), PHONE)
    (scrolled,) = each(
        browser,
        ".bh-scroll",
        """frame => {
            frame.focus();
            frame.scrollLeft = 150;
            const cells = [...frame.querySelector("tbody tr").children].map(cell => cell.getBoundingClientRect());
            return {
                focused: document.activeElement == frame && frame.tabIndex == 0,
                moved: frame.scrollLeft > 100,
                shaded: getComputedStyle(frame).backgroundImage.includes("gradient"),
                apart: cells.slice(1).every((cell, place) => cell.left >= cells[place].right - 1),
            };
        }""",
    )
    assert scrolled == dict.fromkeys(("focused", "moved", "shaded", "apart"), True)


def test_names_stay_text(browser, pages):
    browser.show(pages("hostile"), LAPTOP)
    assert browser.run("() => document.title") == TITLE
    assert not each(browser, "script, img, i", "element => 1")
    for selector in ("svg text", "td"):
        assert set(HOSTILE[:-1]) <= set(each(browser, selector, "element => element.textContent"))
    assert "{{ 7*7 }}\\x1b[31m" in browser.run("() => document.body.innerText")
