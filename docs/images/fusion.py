"""Makes fusion.png: the terminal UI after a Fusion turn. It needs Chromium.

The turn, its checks and its diff are real. The models are scripted, so tokens, speeds and prices
are a simulation.
"""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support.machine import Machine  # noqa: E402
from support.scripted import Say, Scripted, by_task, call, delegate, task  # noqa: E402
from support.terminal import terminal  # noqa: E402

FILES = {
    "physics.py": "def step(ball, dt):\n    ball.x += ball.v * dt\n",
    "score.py": "def points(sunk):\n    return len(sunk)\n",
    "test_physics.py": "from types import SimpleNamespace as Ball\nfrom physics import step\n"
    "step(ball := Ball(x=0, v=1), 1)\nassert ball.v == 0.8\n",
    "test_score.py": "from score import points\nassert points([3, 8]) == 11\n",
}
CONFIG = """\
model = "cloud/planner"
workers = ["desk/coder"]
providers = {{ cloud.base_url = "{url}", desk.base_url = "{url}" }}
models."cloud/planner" = {{ input_price = 2.0, output_price = 10.0, context = 128000 }}
"""


def script(server):
    def edit(path, old, new, seconds):
        return replace(
            call("fs_edit", path=path, old=old, new=new), delay=seconds, usage=(2100, 0, 90)
        )

    done = Say("Done.", delay=0.2, usage=(2300, 2100, 8))
    plan = delegate(
        task(
            "physics",
            ["physics.py"],
            checks=["python test_physics.py"],
            title="Slow each ball by a friction of 0.2 a second",
        ),
        task(
            "score",
            ["score.py"],
            checks=["python test_score.py"],
            title="Score a sunk ball at its number",
        ),
        final=True,
    )
    server.script("planner", replace(plan, usage=(1500, 0, 160)))
    server.scripts["coder"] = by_task(
        physics=[
            edit("physics.py", "* dt", "* dt\n    ball.v *= 0.2 * dt", 2),
            done,
            edit("physics.py", "0.2 * dt", "1 - 0.2 * dt", 2),
            done,
        ],
        score=[edit("score.py", "len", "sum", 1.8), done],
    )


async def screen():
    async with terminal((96, 35), mode="auto") as user:
        await user.send("Balls never slow down, and every ball scores 1. Fix both.")
        await user.rests("2 verified", "saved")
        return user.svg()


def main():
    chromium, environment = shutil.which("chromium"), dict(os.environ)
    with tempfile.TemporaryDirectory() as folder, closing(Scripted()) as server:
        machine = Machine(Path(folder).resolve(), server)
        machine.put(FILES)
        (machine.state / "config.toml").write_text(CONFIG.format(url=server.url))
        script(server)
        os.environ.clear()
        os.environ.update(machine.env)
        os.chdir(machine.project)
        svg = asyncio.run(screen())
        os.chdir(HERE)
        os.environ.update(environment)
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            device_scale_factor=1.25
        )
        page.set_content(svg.replace("Fira Code", "DejaVu Sans Mono"))
        page.locator("svg").screenshot(path=HERE / "fusion.png", omit_background=True)


if __name__ == "__main__":
    main()
