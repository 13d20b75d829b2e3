"""`atomic-agent task`: work that runs in the background."""

import argparse
import os

import msgspec

from atomic_agent.cli import options as shared
from atomic_agent.cli.output import fail, note, say, say_json, say_table
from atomic_agent.core.text import line, listed
from atomic_agent.store.schedule import Schedule, local_time
from atomic_agent.store.state import VARIABLE, state_folder
from atomic_agent.store.tasks import NO_WORKER, Run, Spec, Task, Tasks

CARRIED = (  # into the service's environment
    *("PATH", "LANG", "TZ", "DATABASE_URL", "TELEGRAM_API_URL", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    create = actions.add_parser("create", help="add a task, and print its id")
    add = create.add_argument
    add("--message", required=True, metavar="TEXT", help="the request")
    add("--name", default="", help="what lists call it")
    add("--at", metavar="TIME", help='18:30, "2030-01-31 09:00", +2h or Unix milliseconds')
    add("--every", metavar="INTERVAL", help="seconds, or 30m, 2h, 1d")
    add("--cron", metavar="LINE", help='such as "0 9 * * mon-fri"')
    add("--tz", metavar="ZONE", help="for --cron and --at (default: this machine's)")
    add("--notify", choices=["telegram"], help="send each result there")
    shared.agent_options(create)
    shared.json_option(create)
    shared.json_option(actions.add_parser("list", help="list the tasks"))
    for name, text in {
        "show": "show a task and its latest runs",
        "cancel": "end a task, stopping a run in progress",
        "pause": "start no further run",
        "resume": "let a paused task run again",
    }.items():
        action = actions.add_parser(name, help=text)
        action.add_argument("id", help="as in `task list`")
        shared.json_option(action)
        if name == "resume":
            action.add_argument("--workspace", metavar="DIR", help="move it to this folder")
    worker = actions.add_parser("worker", help="run tasks as they fall due")
    add = worker.add_argument
    text = "runs at once in each worker, each in another folder (default: 4)"
    add("--concurrency", type=shared.count, default=4, metavar="N", help=text)
    text = "of silence, after which another worker counts as dead (default: 15)"
    add("--patience", type=shared.count, default=15, metavar="SECONDS", help=text)
    add = worker.add_mutually_exclusive_group().add_argument
    add("--until-idle", action="store_true", help="exit when nothing is due")
    add("--install", action="store_true", help="make it a user service, and start that")
    add("--uninstall", action="store_true", help="stop and remove that service")


def main(options: argparse.Namespace) -> None:
    if options.action == "worker":
        return _worker(options)
    with Tasks(state_folder()) as tasks:
        if options.action == "list":
            found = tasks.list()
            return say_json(found) if options.json else say_table(map(_row, found), "No tasks.")
        if options.action == "show":
            task = tasks.get(options.id)
            return _show(task, tasks.runs(task.id), options.json)
        if options.action == "create":
            task = tasks.create(_spec(options, tasks))
        elif options.action == "resume":
            task = tasks.resume(options.id, options.workspace)
        else:
            task = (tasks.cancel if options.action == "cancel" else tasks.pause)(options.id)
        if options.json:
            return say_json(task)
        say(task.id if options.action == "create" else f"{task.id} is {task.status}.")
        if task.next_run and (task.schedule.repeats or task.schedule.at):
            note(f"It runs next at {local_time(task.next_run)}.")
        if options.action == "create" and tasks.sql.shared:  # a project may have set that variable
            note("It is stored in PostgreSQL, for workers with the same DATABASE_URL.")
        return note(NO_WORKER) if task.next_run and tasks.unattended else None


def _spec(options: argparse.Namespace, tasks: Tasks) -> Spec:
    from importlib.util import find_spec

    from atomic_agent.models import registry
    from atomic_agent.store.config import load_config
    from atomic_agent.store.discreet import DiscreetLog

    if not find_spec("dbos"):  # loading it would take most of a second
        raise ModuleNotFoundError(name="dbos")
    # Its conversations would withhold a key, so there is no use in storing one.
    state = state_folder()
    config = load_config(state)
    log = DiscreetLog((), None, registry.secrets(config, state))
    message, name = (
        log.withheld(os.fsencode(it).decode(errors="replace"))
        for it in (options.message, options.name)
    )
    schedule = Schedule.parse(options.at, options.every, options.cron, options.tz)
    settings = shared.agent_settings(options)
    if not tasks.sql.shared:  # another machine has its own providers, and its own bot
        for ref in filter(None, [settings["model"], *(settings["workers"] or ())]):
            registry.open_model(ref, config, state, log)
        if options.notify:
            from atomic_agent.bridges.telegram import pairing

            pairing.owner(state)
    fields = {"message": message.strip(), "name": name, "notify": options.notify}
    return msgspec.structs.replace(msgspec.convert(settings | fields, Spec), schedule=schedule)


def _row(task: Task) -> list[str]:
    last = f"last: {task.last.status}" if task.last and task.last.status != task.status else ""
    return [task.id, task.status, str(task.schedule), task.title, last]


def _show(task: Task, runs: list[Run], as_json: bool) -> None:
    if as_json:
        return say_json(msgspec.structs.asdict(task) | {"history": runs})
    workers = "none" if task.workers == () else listed(task.workers or ())
    facts = {
        "Task": f"{task.id} {task.name}",
        "Status": task.status,
        "Schedule": task.schedule,
        "Next run": task.next_run and local_time(task.next_run),
        "Folder": task.workspace,
        "Model": task.model,
        "Workers": workers,
        "Mode": task.mode,
        "Budget": None if task.budget is None else f"${task.budget:g} a run",
        "Notify": task.notify,
    }
    say_table([(name, value) for name, value in facts.items() if value], "")
    say(f"\n{task.message}\n")
    say_table(
        ([local_time(it.ended), it.status, it.session, it.machine] for it in runs), "No runs."
    )
    return say(f"\n{task.outcome(task.last)}") if task.last else None


def _worker(options: argparse.Namespace) -> None:
    import signal

    from atomic_agent.background import service
    from atomic_agent.cli.logs import show_logs

    if options.uninstall:
        return say(f"Removed {service.uninstall()}.")
    from atomic_agent.background.worker import Worker

    if options.install:
        return _install(options)

    show_logs()
    worker = Worker(state_folder(), _notify, options.concurrency, options.patience)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    code = 0
    try:
        worker.work(options.until_idle)
    except KeyboardInterrupt:
        note("Stopped. The next worker goes on with any unfinished run.")
    except Exception as error:
        code = fail(f"The worker stopped: {line(str(error), 500)}", 1)
    try:
        worker.executor.leave()
    finally:
        os._exit(code)  # turns are dropped as in a crash, since ending them would be final


def _install(options: argparse.Namespace) -> None:
    from atomic_agent.background import service
    from atomic_agent.models.presets import PRESETS
    from atomic_agent.models.registry import key_variables
    from atomic_agent.store.config import load_config

    state = state_folder()
    wanted = {*CARRIED, *key_variables(load_config(state))}
    # A key goes with its address, or the service would send a gateway's key to the vendor.
    wanted |= {it.url_variable for it in PRESETS.values() if it.url_variable}
    carried = {name: os.environ[name] for name in sorted(wanted) if name in os.environ}
    flags = [f"--concurrency={options.concurrency}", f"--patience={options.patience}"]
    path = service.install(["task", "worker", *flags], carried | {VARIABLE: state})
    say(f"The worker is running as a service, with this shell's {', '.join(carried)}. See {path}.")


def _notify(task: Task, run: Run) -> None:
    from atomic_agent.bridges.telegram.sending import notify

    notify(state_folder(), task, run)
