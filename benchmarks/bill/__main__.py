"""What jobs cost and how often they pass, solo and in Fusion.

    uv run python benchmarks/bill --model openai/gpt-6.1-sol --worker local/qwen3.5-9b
    uv run python benchmarks/bill --model openai/gpt-6.1-sol --simulate

Without --simulate it uses your configuration and keys, and spends real money.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import jobs


@dataclass
class Run:
    job: str
    kind: str
    way: str
    status: str  # what the agent said
    passed: bool  # what the hidden tests said
    cost: float
    seconds: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--model", required=True, help="the planner, which also runs solo")
    add("--worker", action="append", default=[], help="default: the configured workers")
    add("--runs", type=int, default=3, help="of each job, each way")
    add("--budget", default="1", help="US dollars for each run")
    add("--only", nargs="+", help="ids or kinds of jobs")
    add("--simulate", action="store_true", help="scripted models, at the prices of --model")
    add("--json", type=Path, help="write every run to this file")
    options = parser.parse_args()
    chosen = [it for it in jobs.load() if not options.only or {it.id, it.kind} & {*options.only}]
    with tempfile.TemporaryDirectory() as scratch:
        runs = list(measure(chosen, Path(scratch).resolve(), options))
    if options.json:
        options.json.write_text(json.dumps([asdict(run) for run in runs]))
    report(runs, options.simulate)


def measure(chosen: list[jobs.Job], scratch: Path, options: argparse.Namespace):
    library, state = scratch / "library", scratch / "state"
    jobs.fetch(library)
    environment, simulation = dict(os.environ), None
    flags = {"solo": ["--solo"], "fusion": [f"--worker={it}" for it in options.worker]}
    command = [sys.executable, "-m", "atomic_agent", "run", "--json", "--mode", "auto"]
    command += ["--budget", options.budget]
    if options.simulate:
        from simulation import Simulation

        simulation, flags["fusion"] = Simulation(state, options.model), []
        environment = {"HOME": str(scratch), "PATH": os.environ["PATH"]}
        environment["ATOMIC_AGENT_STATE_DIR"] = str(state)
    else:
        command += ["--model", options.model]
    for job in chosen * (1 if simulation else options.runs):
        for way in flags:
            tree = Path(tempfile.mkdtemp(dir=scratch))
            job.prepare(library, tree)
            if job.passed(library, fresh(job, library, scratch), "", state):
                sys.exit(f"{job.id} passes before any work, so it measures nothing.")
            if simulation:
                simulation.script(job, tree, way == "solo")
            done = subprocess.run(
                [*command, *flags[way]],
                input=job.prompt,
                cwd=tree,
                env=environment,
                capture_output=True,
                text=True,
            )
            if done.returncode == 2 or not done.stdout:
                sys.exit(done.stderr)
            turn = json.loads(done.stdout.splitlines()[-1])
            passed = job.passed(library, tree, turn["text"], state)
            run = Run(
                job.id, job.kind, way, turn["status"], passed, turn["cost_usd"], turn["seconds"]
            )
            print(*asdict(run).values(), file=sys.stderr)
            yield run


def fresh(job: jobs.Job, library: Path, scratch: Path) -> Path:
    tree = Path(tempfile.mkdtemp(dir=scratch))
    job.prepare(library, tree)
    return tree


def report(runs: list[Run], simulated: bool) -> None:
    if simulated:
        print("A simulation: scripted models, so pass rates and times say nothing about real ones.")
    print("| Jobs | Way | Passed | False successes | $ a pass | Its spread | Seconds (spread) |")
    print("| --- " * 7 + "|")
    for kind in [*dict.fromkeys(run.kind for run in runs), "all"]:
        bills = {}
        for way in ("solo", "fusion"):
            group = [it for it in runs if it.way == way and kind in (it.kind, "all")]
            good = [run for run in group if run.passed]
            false = sum(run.status == "ok" and not run.passed for run in group)
            cells = [kind, way, f"{len(good)} of {len(group)}", false, "-", "-", "-"]
            if good:
                # What the failures cost is paid for by the passes.
                bills[way] = sum(run.cost for run in group) / len(good)
                costs, times = sorted(it.cost for it in good), sorted(it.seconds for it in good)
                cells[4:6] = f"{bills[way]:.4f}", f"{costs[0]:.4f}-{costs[-1]:.4f}"
                cells[6] = f"{statistics.median(times):.1f} ({times[0]:.1f}-{times[-1]:.1f})"
            if way == "fusion" and bills.get("solo") and bills.get("fusion"):
                cells[4] += f" (solo is {bills['solo'] / bills['fusion']:.1f} times this)"
            print("|", " | ".join(map(str, cells)), "|")


main()
