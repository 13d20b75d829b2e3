import asyncio
import json

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from atomic_agent.core.errors import UsageError
from atomic_agent.web.guards import Guard, bearer
from atomic_agent.web.live import Changes, live
from atomic_agent.web.server import Server

KEY = {"authorization": "Bearer right"}


class Site:
    def __init__(self):
        self.server, self.changes, self.state, self.bodies = Server(), Changes(), {}, []

    async def take(self, request):
        self.bodies.append(await request.body())
        return PlainTextResponse("taken")

    async def stream(self, request):
        async def state():
            return self.state

        return live(state, self.changes)


@pytest.fixture
async def site():
    site = Site()
    routes = [Route("/", site.take, methods=["GET", "POST"]), Route("/live", site.stream)]
    app = Guard(
        Starlette(routes=routes), hosts=site.server.hosts, admit=bearer("right"), body_limit=100
    )
    site.running = asyncio.create_task(site.server.run(app))
    async with httpx.AsyncClient(base_url=site.server.url, trust_env=False) as site.client:
        yield site
    site.server.stop()
    await site.running


async def test_only_its_own_clients_get_in(site):
    other_port = f"http://127.0.0.1:{site.server.port + 1}"
    cases = [
        (KEY, 200),
        (KEY | {"origin": site.server.url}, 200),
        (KEY | {"host": f"LocalHost:{site.server.port}"}, 200),
        ({}, 401),
        ({"authorization": "Bearer wrong"}, 401),
        ({"authorization": "Bearer ключ".encode()}, 401),
        (KEY | {"host": "rebound.example"}, 403),
        (KEY | {"host": "127.0.0.1.example"}, 403),
        (KEY | {"origin": other_port}, 403),
        (KEY | {"origin": "null"}, 403),
        (KEY | {"sec-fetch-site": "same-site"}, 403),
    ]
    for headers, status in cases:
        reply = await site.client.post("/", headers=headers)
        assert reply.status_code == status, headers
        assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert len(site.bodies) == 3


async def test_another_site_may_link_but_not_embed(site):
    for use, status in [("document", 200), ("iframe", 403), ("image", 403)]:
        headers = KEY | {"sec-fetch-site": "cross-site", "sec-fetch-dest": use}
        assert (await site.client.get("/", headers=headers)).status_code == status


async def test_a_large_body_is_refused_whether_or_not_it_says_its_size(site):
    async def chunks():
        yield b"x" * 60
        yield b"x" * 60

    declared = await site.client.post("/", headers=KEY, content=b"x" * 101)
    assert declared.status_code == 413
    assert "100 bytes" in declared.json()["error"]["message"]
    assert (await site.client.post("/", headers=KEY, content=chunks())).status_code == 413
    assert site.bodies == []


async def test_a_stream_sends_everything_then_what_changed_and_ends_with_the_server(site, caplog):
    site.state = {"same": 1, "changed": 1, "gone": 1}
    async with site.client.stream("GET", "/live", headers=KEY) as reply:
        frames = (json.loads(it[6:]) async for it in reply.aiter_lines() if it.startswith("data"))
        assert await anext(frames) == {"whole": True, "put": site.state, "drop": []}
        site.state = {"same": 1, "changed": 2, "new": None}
        site.changes()
        put = {"changed": 2, "new": None}
        assert await anext(frames) == {"whole": False, "put": put, "drop": ["gone"]}
        site.server.stop()
        await site.running
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_port_in_use_is_named(site):
    with pytest.raises(UsageError, match=f"port {site.server.port}"):
        Server(port=site.server.port)
