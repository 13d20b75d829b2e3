"""The harness: the time to import it, and 1,000 sessions at once over HTTP.

The model is a scripted server in another process, so the times are a simulation.
"""

import asyncio
import gc
import json
import resource
import statistics
import subprocess
import sys
import time

import psutil

SESSIONS = 1000
STEPS = (100, 800)
IMPORT = (
    "import time; began = time.perf_counter(); from atomic_agent import Harness; "
    "print(time.perf_counter() - began)"
)


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Calls `mine` as often as the prompt's last word says, then repeats prompt and result."""
    try:
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            size = int(head.partition(b"content-length:")[2].partition(b"\r")[0] or 0)
            body = b'{"data": [{"id": "big"}]}'
            if size:
                _, asked, *rest = json.loads(await reader.readexactly(size))["messages"]
                if len(rest) < 2 * int(asked["content"].split()[-1]):
                    function = {"name": "mine", "arguments": json.dumps({"step": len(rest)})}
                    delta = {"tool_calls": [{"id": f"call_{len(rest)}", "function": function}]}
                else:
                    delta = {"content": f"{asked['content']} {rest[-1]['content']}"}
                event = {"choices": [{"delta": delta, "finish_reason": "stop"}]}
                body = f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode()
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def serve() -> None:
    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


def resident() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss


async def measure(url: str) -> None:
    from atomic_agent import Harness, HostTool, Provider

    harness = Harness(model="lab/big", providers={"lab": Provider(base_url=url)})

    async def turn(number: int, steps: int, barrier: asyncio.Barrier) -> bool:
        async def mine(arguments: dict) -> str:
            await barrier.wait()
            return f"secret-{number}"

        session = harness.session(tools=[HostTool("mine", "Your secret.", {}, mine)])
        result = await session.run(f"user-{number} {steps}")
        return result.text == f"user-{number} {steps} secret-{number}"

    async with harness:
        assert await turn(0, 1, asyncio.Barrier(1))  # loads what every session shares
        before, barrier = resident(), asyncio.Barrier(SESSIONS + 1)
        began, cpu = time.perf_counter(), time.process_time()
        turns = asyncio.gather(*(turn(it, 1, barrier) for it in range(SESSIONS)))
        while barrier.n_waiting < SESSIONS and not turns.done():
            await asyncio.sleep(0.01)
        each = (resident() - before) / SESSIONS / 1024
        await barrier.wait()
        right = sum(await turns)
        print(
            f"{SESSIONS} sessions in mid-turn at once: {each:.0f} KiB resident each, "
            f"connections and messages included; {right} got their own answer; "
            f"{time.perf_counter() - began:.2f} s, {time.process_time() - cpu:.2f} s of CPU"
        )
        assert right == SESSIONS
        for steps in STEPS:
            cpu = time.process_time()
            assert await turn(0, steps, asyncio.Barrier(1))
            print(f"{steps} steps: {(time.process_time() - cpu) / steps * 1000:.2f} ms of CPU each")


def main() -> None:
    times = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(15)]
    print(f"import Harness: {statistics.median(times) * 1000:.0f} ms (median of 15)")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    with subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE) as server:
        try:
            asyncio.run(measure(server.stdout.readline().decode().strip()))
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(serve()) if sys.argv[1:] else main()
