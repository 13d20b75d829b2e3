"""Importing 5,000 Claude Code conversations, 1 GB in all, made of Python's own source text."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONVERSATIONS, BYTES = 5000, 10**9
COMMAND = str(Path(sys.executable).with_name("atomic-agent"))


def write_home(home: Path) -> int:
    """Sizes are skewed as real ones are. Every byte is on a live branch: the worst case."""
    chance = random.Random(0)
    corpus = "".join(
        it.read_text("latin-1") for it in sorted(Path(os.__file__).parent.glob("*.py"))
    )
    weights = [chance.lognormvariate(0, 1.3) for _ in range(CONVERSATIONS)]
    scale, total = BYTES / sum(weights), 0

    def text(size: int) -> str:
        at = chance.randrange(len(corpus) - size)
        return corpus[at : at + chance.randrange(1, size)]

    for number, weight in enumerate(weights):
        path = home / f".claude/projects/p{number % 50}/{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            step, size = 0, 0
            while size < weight * scale:
                call = {
                    "type": "tool_use",
                    "id": f"t{step}",
                    "name": "Bash",
                    "input": {"command": text(300)},
                }
                for role, content in (
                    ("user", "Look at " + text(400)),
                    ("assistant", [call]),
                    (
                        "user",
                        [
                            {
                                "type": "tool_result",
                                "tool_use_id": call["id"],
                                "content": text(16_000),
                            }
                        ],
                    ),
                    ("assistant", [{"type": "text", "text": text(2000)}]),
                ):
                    record = {
                        "type": role,
                        "uuid": f"u{step}",
                        "parentUuid": f"u{step - 1}" if step else None,
                    }
                    record |= {"timestamp": "2027-01-02T18:37:42.090Z", "cwd": str(home)}
                    size += file.write(
                        json.dumps(record | {"message": {"role": role, "content": content}}) + "\n"
                    )
                    step += 1
        total += size
    keys = {f"SERVICE_{n}_TOKEN": f"made-up-token-{n}-0123456789" for n in range(5)}
    (home / ".claude/settings.json").write_text(json.dumps({"env": keys}))
    return total


def measure(label: str, home: str) -> None:
    began = time.monotonic()
    process = subprocess.Popen(
        [COMMAND, "import", "claude-code"], env={"HOME": home}, stdout=subprocess.PIPE, text=True
    )
    outcome = process.stdout.read().splitlines()[-1]
    usage = os.wait4(process.pid, 0)[2]
    print(
        f"{label}: {time.monotonic() - began:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{usage.ru_maxrss / 1024:.0f} MiB at most. {outcome}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        print(f"{CONVERSATIONS:,} conversations, {write_home(Path(home)) / 1e9:.2f} GB")
        measure("first import", home)
        measure("second import", home)
