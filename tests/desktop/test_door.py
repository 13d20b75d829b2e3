"""Only the app's own window gets in, and nothing that it shows can act."""

from contextlib import closing

import pytest
from playwright.sync_api import expect
from support import site
from support.desktop import button, send
from support.scripted import Say, by_task, delegate, write


@pytest.fixture
def elsewhere():
    """Another site, on another port."""
    with closing(site.Site()) as other:
        other.pages["/"] = site.page("Elsewhere")
        yield other


def test_nothing_is_served_without_this_launchs_secret(launch):
    app, other = launch("--no-window"), launch("--no-window")
    page = app.http.get(app.url)
    assert page.status_code == 200 and "set-cookie" not in page.headers
    assert "unsafe" not in page.headers["content-security-policy"]
    script = "desktop/static/app.js"
    assert app.http.get(f"/{app.secret}/{script}").status_code == 200
    for path in ("/", "/?token=", f"/?token={other.secret}", f"/{script}", "/state", "/nowhere"):
        assert app.http.get(path).status_code == 401, path
    assert app.http.get(f"/{other.secret}/{script}").status_code == 401
    assert app.http.get(f"/{app.secret}/web/static/%2e%2e/guards.py").status_code == 404
    assert app.http.get(app.url, headers={"host": "rebound.example"}).status_code == 403


def test_bad_requests_are_told_what_is_wrong(app, machine):
    name = app.call("folders/begin", folder=str(machine.project))
    task = {"message": "Hi", "folder": str(machine.project), "mode": "auto"}
    for route, body, words in [
        ("chat/submit", {"id": name}, "text"),
        ("chat/submit", {"id": name, "text": " "}, "Write a message"),
        ("chat/submit", {"id": "none", "text": "Hi"}, "no conversation"),
        ("chat/answer", {"id": name, "card": "x", "choice": "yes"}, "choice"),
        ("chat/worker", {"id": name, "board": 0, "task": "x"}, "no task"),
        ("folders/begin", {"folder": "/no/such"}, "no folder"),
        ("folders/begin", {"folder": "\0"}, "null byte"),
        ("tasks/create", task | {"how": "every", "when": ""}, "when it repeats"),
        ("approvals/set_level", {"level": 6}, "approval_level"),
        ("servers/add", {"name": "a", "target": "'open"}, "no command"),
    ]:
        reply = app.post(route, **body)
        assert reply.status_code == 400 and words in reply.json()["error"]["message"], reply.text


def test_another_origin_is_refused_even_with_the_secret(app, page, elsewhere, machine):
    page.goto(elsewhere.url)
    url = f"{app.origin}/{app.secret}/approvals/set_level"
    attempt = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: '{\"level\": 5}'})"
    page.evaluate(f"url => ({attempt})(url).catch(() => null)", url)
    assert app.call("approvals/listing", folder=None)["level"] == 1

    page.goto(app.url)  # the same request, from the app's own page
    page.evaluate(attempt, url)
    assert app.call("approvals/listing", folder=None)["level"] == 5


def test_text_from_a_model_or_a_file_stays_text(app, page, elsewhere, machine):
    tag = f'<img src="{elsewhere.url}/tag" onerror="document.title=1">'
    words = (
        f"{tag}\n\n![chart]({elsewhere.url}/image) [go](javascript:alert(1))\n\n```html\n{tag}\n```"
    )
    plan = delegate({"id": "a", "goal": f"<a> {tag}", "files": ["*"]})
    machine.server.script("big", Say(words) + plan)
    machine.server.scripts["small"] = by_task(a=[write("<b>\u202e.html", f"{tag}\n\u202eevil\n")])
    page.goto(app.url)
    send(page, tag)
    expect(page.locator(".diff-row.added code")).to_have_text([tag, "\ufffdevil"])
    button(page, "Allow once").click()
    expect(page.locator(".changed code")).to_have_text("<b>\ufffd.html")
    expect(page.locator(".prose p").first).to_have_text(tag)
    expect(page.locator(".prose pre")).to_have_text(tag)
    expect(page.locator(".prose a")).to_have_text(["Image: chart"])
    assert page.locator("img, b").count() == 0
    assert page.title() == "Atomic Agent" and elsewhere.hits == []
