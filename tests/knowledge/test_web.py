import io
import json
import shutil
import zipfile
from contextlib import closing

import pytest
from support.scripted import by_task, call, delegate, task, write
from support.site import Site, data, page, redirect

from atomic_agent import Agent
from atomic_agent.core.errors import ToolError
from atomic_agent.core.events import Answer
from atomic_agent.tools import documents, fetching

ARTICLE = f"""<html><head><meta charset="windows-1252"><script>var marker;</script></head><body>
<nav><a href="/">Menu</a></nav><article><h1>Café guide</h1>
<p>{"Grind the beans finely. " * 20}</p><p>See <a href="/more">the rest</a> too.</p></article>
<div class="titlepage"><div><h2>Tamping</h2></div></div><pre>a = 1\n\nb_c = 2</pre>
<img alt="A cup" src="data:image/png;base64,marker"><footer>Menu</footer>"""


def fetch(url, **more):
    return call("tool_call", name="web.fetch", arguments={"url": url} | more)


def search(query):
    return call("web_search", query=query)


async def solo(server, *replies, answer="once"):
    """The tool results, and the cards that were shown."""
    cards = []

    async def approve(card):
        cards.append((card.category, card.intent.summary))
        return Answer(answer)

    server.script("big", *replies)
    async with Agent(workers=[], approve=approve) as agent:
        await agent.run("Do the job.")
    return server.results("big"), cards


@pytest.fixture
def public(monkeypatch):
    """A second loopback site, which the guard is told to take for a public one."""
    private = fetching.private
    monkeypatch.setattr(fetching, "private", lambda ip: ip != "127.0.0.2" and private(ip))
    with closing(Site("127.0.0.2")) as opened:
        yield opened


def pdf(text):
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F1 {font}>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{it}\nendobj\n" for number, it in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\nstartxref\n0\n%%EOF".encode()


async def test_a_page_is_read_as_text_a_piece_at_a_time(inside, server, site):
    site.pages = {
        "/a": page(ARTICLE.encode("cp1252"), "text/html"),
        "/long": page("x" * 20_000 + "the end", "text/plain"),
        "/paper": page(pdf("A finding"), "application/octet-stream"),
    }
    calls = [fetch(site.url + path) for path in ("/a", "/long", "/paper", "/missing")]
    results, _ = await solo(server, *calls, fetch(f"{site.url}/long", offset=20_000))
    article, first, paper, missing, rest = results
    assert "# Café guide" in article and f"[the rest]({site.url}/more)" in article
    assert article.endswith("## Tamping\n\n```\na = 1\n\nb_c = 2\n```\n\nA cup")
    assert "marker" not in article and "Menu" not in article
    assert first.endswith("offset 20000.]") and rest == "the end"
    assert "A finding" in paper and "HTTP 404" in missing


async def test_odd_answers_are_read_or_explained(inside, server, site):
    answers = {
        "Café": page("Café", "text/plain; charset=utf8mb4"),
        "Thé": page("<p>Thé</p>", "text/html; charset=none"),
        "Zoë": page("Zoë".encode("utf-16"), "text/plain; charset=utf-16"),
        "deep": page("<div>" * 2000 + "deep"),
        "JavaScript": page('<div id="app"></div><script src="a.js"></script>'),
        "Use v2": data({"error": "Use v2"}, 410),
        "cannot be fetched": redirect("http://["),
    }
    site.pages = {f"/{number}": it for number, it in enumerate(answers.values())}
    results, _ = await solo(server, *(fetch(site.url + path) for path in site.pages))
    assert [wanted for wanted, it in zip(answers, results, strict=True) if wanted not in it] == []


def test_a_document_is_read_only_as_far_as_it_is_asked_for():
    import openpyxl
    from openpyxl.worksheet.formula import ArrayFormula

    book = openpyxl.Workbook()
    for number in range(1, 100):
        book.active.append([number])
    book.active["A100"] = ArrayFormula("A100", "=SUM(A1:A99)")
    book.save(saved := io.BytesIO())
    start = documents.document_start(saved.getvalue(), "a", 2)
    assert start == ("[Sheet Sheet]\n1 | 1 |\n2 | 2 |", False)
    text, whole = documents.document_start(saved.getvalue(), "a", 2000)
    assert whole and text.startswith(start[0]) and text.endswith("\n100 | =SUM(A1:A99) |")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_the_users_network_needs_an_approval_however_it_is_written(
    inside, server, site, host
):
    inside.configure("approval_level = 4")
    _, cards = await solo(server, fetch(f"http://{host}:{site.port}/"), answer="reject")
    assert [category for category, _ in cards] == ["local_network"] and site.hits == []


@pytest.mark.parametrize("answer", ["reject", "once"])
async def test_and_after_a_redirect(inside, server, site, public, answer):
    inside.configure("approval_level = 3")
    public.pages["/"] = redirect(f"{site.url}/admin")
    site.pages = {"/admin": redirect("/panel"), "/panel": page("Inside", "text/plain")}
    results, cards = await solo(server, fetch(public.url), answer=answer)
    assert public.hits == ["/"] and cards == [("local_network", f"{site.url}/admin")]
    assert (results == ["Inside"]) == bool(site.hits) == (answer == "once")


async def test_and_behind_a_public_name_which_is_looked_up_once(inside, server, site, monkeypatch):
    async def resolve(address):
        return ["127.0.0.1"]

    monkeypatch.setattr(fetching, "resolve", resolve)
    site.pages["/"] = page("Inside", "text/plain")
    results, cards = await solo(server, fetch(f"http://docs.test:{site.port}"))
    assert [category for category, _ in cards] == ["http", "local_network"]
    assert results == ["Inside"]


@pytest.mark.parametrize(
    "url", ["file:///a", "http://", "http://a@127.0.0.1/", "http://127.0.0.1\\.a/", "http://%31/"]
)
def test_a_doubtful_address_is_refused(url):
    with pytest.raises(ToolError, match="cannot be fetched"):
        fetching.Address.of(url)


async def test_a_huge_page_and_a_redirect_loop_are_refused(inside, server, site):
    site.pages = {"/huge": page(b"x" * (21 << 20)), "/loop": redirect("/loop")}
    results, _ = await solo(server, fetch(f"{site.url}/huge"), fetch(f"{site.url}/loop"))
    assert "over 20 MiB" in results[0] and "redirected" in results[1]


async def test_search_asks_the_users_own_server(inside, server, site):
    inside.configure(tables=f'[web]\nsearch_url = "{site.url}"')
    hit = {"url": f"{site.url}/a", "content": "Text"}
    site.pages["/search"] = lambda request: data({"results": [hit | {"title": request.query["q"]}]})
    results, cards = await solo(server, search("c++ & café"))
    assert results == [f"c++ & café\n{site.url}/a\nText"] and cards == [("http", "c++ & café")]


async def test_search_falls_back_on_public_engines(inside, server, site, monkeypatch):
    from ddgs.engines import ENGINES
    from ddgs.engines.duckduckgo import Duckduckgo

    monkeypatch.setattr(Duckduckgo, "search_url", f"{site.url}/html")
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Duckduckgo})
    site.pages["/html"] = page(
        f'<div class="body"><h2>Tea</h2><a href="{site.url}/t">Hot</a></div>'
    )
    results, _ = await solo(server, search("tea"))
    assert results == [f"Tea\n{site.url}/t\nHot"]


async def test_documents_are_read_as_text_and_images_as_images(inside, server):
    import openpyxl
    import pptx
    from PIL import Image

    book, deck = openpyxl.Workbook(), pptx.Presentation()
    for row in (["Item", None, "Cost"], [], ["Café", 0, 12, "=C3*2"]):
        book.active.append(row)
    book.save(inside.project / "a.xlsx")
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "The plan"
    deck.save(str(inside.project / "a.pptx"))
    Image.new("RGB", (4, 4)).save(inside.project / "a.png")
    with zipfile.ZipFile(letter := io.BytesIO(), "w") as parts:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        text = "<w:body><w:p><w:r><w:t>Dear Zoë</w:t></w:r></w:p></w:body>"
        parts.writestr("word/document.xml", f'<w:document xmlns:w="{space}">{text}</w:document>')
    inside.put({"A.DOCX": letter.getvalue(), "a.pdf": pdf("A finding"), "b.pdf": b"%PDF-1.4 torn"})
    expected = {
        "a.xlsx": "1 | Item |  | Cost |\n3 | Café | 0 | 12 | =C3*2 |",
        "a.pptx": "The plan",
        "A.DOCX": "Dear Zoë",
    }
    expected |= {"a.pdf": "A finding", "b.pdf": "damaged", "a.png": "image"}
    results, _ = await solo(server, *(call("fs_read", path=it) for it in expected))
    for wanted, result in zip(expected.values(), results, strict=True):
        assert wanted in result
    assert "data:image/png;base64," in json.dumps(server.sent("big")[-1])


@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")
def test_page_fails_on_an_error_or_a_blank_screen_and_verifies_a_game(machine, server):
    draw = "document.querySelector('canvas').getContext('2d').fillRect(5, 5, 40, 40)"
    page = '<canvas></canvas><script type="module" src="game.js"></script>'
    machine.put({"index.html": page, "game.js": "requestAnimationFrame(() => missing())"})
    attempts = [write("game.js", "// nothing"), "Done.", write("game.js", draw)]
    server.scripts["small"] = by_task(t=attempts)
    server.script("big", delegate(task("t", ["game.js"], checks=["@page index.html"])))
    ended = machine.turn()
    before, blank, drawn = [it["result"] for it in ended.of("check.finished")][:3]
    assert "missing is not defined" in before["output"] and "blank" in blank["output"]
    assert drawn["passed"] and ended.statuses == {"t": "verified"}


async def test_a_long_sheet_is_read_a_page_at_a_time(inside, server):
    import openpyxl

    book = openpyxl.Workbook()
    for number in range(9):
        book.active.append([number])
    book.save(inside.project / "a.xlsx")
    pages = (call("fs_read", path="a.xlsx", offset=it, limit=5) for it in (1, 6))
    (first, last), _ = await solo(server, *pages)
    assert first.endswith("4 | 3 |\n[Lines 1-5 of more. Go on with offset 6.]")
    assert last.startswith("5 | 4 |") and last.endswith("9 | 8 |")
