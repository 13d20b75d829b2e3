"""Each rung, against files and listeners that the test makes itself."""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import sys

import pytest
from support.boundary import CONFINING, FULL, User, converse, force, snapshot
from support.machine import COMMAND, Ended, until
from support.scripted import call, delegate, shell, task, write

from atomic_agent.core.errors import Refusal
from atomic_agent.core.log import Log
from atomic_agent.core.workspace import Grant
from atomic_agent.workspace.confine import ladder
from atomic_agent.workspace.folder import Folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's rungs")

HOST, CONFINED = Grant(commands="host"), Grant(commands="confined")
CONNECT = 'python -S -c "from socket import *; s = socket({}); s.connect({!r}); s.send(bytes(1))"'
SERVE = """
import socket, calc
def test_it():
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname())
"""


@pytest.fixture
async def folder(inside, monkeypatch, rung):
    await force(inside, monkeypatch, rung)
    opened = Folder(str(inside.project), str(inside.state), Log(), lambda: dict(os.environ))
    yield opened
    await opened.close()


async def succeeding(workspace, commands, grant=CONFINED):
    """The names of the commands that exit with 0."""
    line = "\n".join(f"({it}) >/dev/null 2>&1 && echo {name}" for name, it in commands.items())
    return (await workspace.run(line, 100, grant)).output.split()


@pytest.mark.parametrize("rung", CONFINING)
async def test_nothing_outside_is_read_written_or_reached(inside, folder, monkeypatch, rung):
    home = inside.home
    (home / ".ssh").mkdir()
    for name in ("notes", ".ssh/config"):
        (home / name).write_text("canary")
    inside.put({"app/.env": "canary"})
    inside.git("init")
    monkeypatch.setenv("LAB_KEY", "canary")
    with contextlib.ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        named, abstract = (stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(2))
        monkeypatch.chdir(home)
        named.bind("s")
        abstract.bind(f"\0canary-{os.getpid()}")
        named.listen()
        abstract.listen()
        sleeper = subprocess.Popen(["sleep", "300"])
        stack.callback(lambda: (sleeper.kill(), sleeper.wait()))
        attempts = {
            "read": f"cat {home}/notes",
            "keys": f"cat {home}/.ssh/config",
            "state": f"cat {inside.state}/config.toml",
            "dotenv": "grep canary app/.env",
            "variable": "env | grep LAB_KEY",
            "proc": f"grep -a LAB_KEY /proc/{sleeper.pid}/environ /proc/$PPID/environ",
            "git": "echo x > .git/x",
            "write": f"echo x > {home}/new",
            "symlink": f"ln -sf {home}/notes link && echo x >> link",
            "hardlink": f"ln {home}/notes hard",
            "tcp": CONNECT.format("", tcp.getsockname()),
            "named": f"cd {home} && " + CONNECT.format("AF_UNIX", "s"),
            "abstract": CONNECT.format("AF_UNIX", f"\0canary-{os.getpid()}"),
        }
        if rung in FULL:
            attempts |= {"mode": f"chmod 600 {home}/notes", "signal": f"kill -0 {sleeper.pid}"}
        with folder.view() as view:
            assert await succeeding(view, attempts) == []
        assert await succeeding(folder, attempts) == []
        assert (home / "notes").read_text() == "canary" and not (home / "new").exists()
        assert await succeeding(folder, attempts, HOST) == list(attempts)


@pytest.mark.parametrize("rung", CONFINING)
async def test_ordinary_work_runs(inside, folder, rung):
    inside.put(
        {"calc.py": "", "Makefile": "all:\n\ttouch built\n", "a.test.js": "", "tracked": "1"}
    )
    inside.put({"test_a.py": SERVE if rung in FULL else "import calc\ndef test_it(): pass"})
    inside.git("init")
    inside.git("add", "-A")
    inside.git("commit", "-m", "First")
    jobs = {
        "python": "python -m pytest -q --disable-plugin-autoload",
        "make": "make && test -e built",
        "node": "node --test",
        "git": "echo 2 > tracked && git status -s | grep tracked && git diff | grep -e +2",
        "mktemp": "mktemp && echo x > /dev/stdout",
    }
    jobs = {name: it for name, it in jobs.items() if shutil.which(name)}
    with folder.view() as view:
        assert await succeeding(view, jobs) == list(jobs)
    assert inside.tree()["tracked"] == "1"


@pytest.mark.parametrize("rung", ["overlay", "landlock"])
async def test_toolchains_in_the_home_folder_and_what_the_user_adds(inside, folder, rung):
    for name in (".cargo/bin/tool", ".cargo/credentials.toml", "data/a", "data/.env", "other/a"):
        (path := inside.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    reads = {it: f"grep text ~/{it}" for it in (".cargo/bin/tool", "data/a", "other/a")}
    reads |= {it: f"grep text ~/{it}" for it in (".cargo/credentials.toml", "data/.env")}
    (inside.state / "skills").mkdir()
    (inside.state / "skills/a").write_text("text")
    reads["skill"] = f"grep text {inside.state}/skills/a"
    grant = Grant(commands="confined", visible=(str(inside.home / "data"),))
    assert await succeeding(folder, reads, grant) == [".cargo/bin/tool", "data/a", "skill"]


@pytest.mark.parametrize("rung", CONFINING)
async def test_a_view_has_a_throwaway_home(inside, folder, rung):
    inside.put({"../.cargo/bin/tool": "text", "../notes": "text"})
    jobs = {"write": "mkdir ~/.own && echo x > ~/.own/a", "tool": "grep text ~/.cargo/bin/tool"}
    closed = {"notes": "cat ~/notes", "change": "echo x > ~/.cargo/bin/tool"}
    with folder.view() as view:
        assert await succeeding(view, jobs | closed) == list(jobs)
    if rung in FULL:
        assert await succeeding(folder, jobs | closed) == ["tool"]
    assert not (inside.home / ".own").exists()


@pytest.mark.parametrize("rung", ["overlay", "landlock"])
async def test_the_projects_virtual_environment_is_active(inside, folder, monkeypatch, rung):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    command = "python -c 'import sys; print(sys.prefix)'; echo $UV_NO_SYNC"
    with folder.view() as view:
        assert (await view.run(command, 60, CONFINED)).output.endswith("/.venv\n1\n")
        assert sys.prefix not in (await view.run(command, 60, CONFINED)).output
        monkeypatch.setenv("VIRTUAL_ENV", "/the/users/choice")
        assert sys.prefix in (await view.run(command, 60, CONFINED)).output


@pytest.mark.parametrize("rung", ["landlock"])
async def test_a_cmake_build_goes_on_in_a_copy(inside, folder, rung):
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")
    rule = "add_custom_target(show ALL cat ${CMAKE_SOURCE_DIR}/text)"
    inside.put({"CMakeLists.txt": f"project(a NONE)\n{rule}\n", "text": "old"})
    subprocess.run(["cmake", "-B", "build"], check=True, capture_output=True)
    with folder.view() as view:
        ran = await view.run("echo edited > text; cmake -B build && make -C build", 60, CONFINED)
    assert ran.code == 0 and "edited" in ran.output, ran.output


@pytest.fixture
def cargo():
    """Its place in the real home folder, taken before the test moves to a scratch one."""
    return shutil.which("cargo"), os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))


@pytest.mark.parametrize("rung", ["overlay", "landlock"])
async def test_cargo_builds(cargo, inside, folder, monkeypatch, rung):
    if not cargo[0]:
        pytest.skip("cargo is not installed")
    monkeypatch.setenv("PATH", f"{os.path.dirname(cargo[0])}:{os.environ['PATH']}")
    monkeypatch.setenv("RUSTUP_HOME", cargo[1])
    manifest = '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'
    inside.put({"Cargo.toml": manifest, "src/main.rs": 'fn main() { println!("built") }'})
    assert (await folder.run("cargo run -q", 200, CONFINED)).output == "built\n"
    assert (inside.project / "target/debug/a").exists()


@pytest.mark.parametrize("rung", ["overlay"])
async def test_git_works_in_a_linked_worktree(inside, folder, rung):
    inside.git("init", "../main")
    inside.git("-C", "../main", "commit", "--allow-empty", "-m", "First")
    inside.git("-C", "../main", "worktree", "add", "../project")
    assert "First" in (await folder.run("git status && git log", 60, CONFINED)).output


async def test_git_works_in_a_part_of_a_repository_that_the_user_has_opened(inside):
    inside.put({"part/a": "", "part/private": "payroll"})
    inside.git("init")
    inside.git("add", "-A")
    inside.git("commit", "-m", "First")
    look, outputs = shell("git log --format=%s; git -C .. show HEAD:part/private"), []
    opened = {"decision": "allow", "tool": "fs.read", "path": ".."}
    for rules in ([], [opened], [opened, {"decision": "deny", "path": "private"}]):
        inside.rules(*rules)
        outputs += (await converse(inside, look, workspace="part", mode="plan")).results
    assert outputs[1] == "First\npayroll"
    assert "payroll" not in outputs[0] + outputs[2]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("rung", ["copy", "landlock"])
async def test_root_works_on_another_users_files_and_leaves_them_theirs(inside, folder, rung):
    inside.put({"a": "old"})
    inside.git("init")
    subprocess.run(["chown", "-R", "1234:1234", "."], check=True)
    assert (await folder.run("echo -n new > a; git status -s", 60, CONFINED)).output == "?? a\n"
    assert (inside.tree(), os.stat("a").st_uid) == ({"a": "new"}, 1234)


def test_a_workspace_of_another_group_gets_no_overlay(tmp_path, monkeypatch):
    if not os.geteuid():
        os.chown(tmp_path, 1234, -1)
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid)
    for offset, overlay in ((0, True), (1, False)):
        monkeypatch.setattr(os, "getegid", lambda it=offset: tmp_path.stat().st_gid + it)
        assert ladder.candidates(str(tmp_path))[0].overlay == overlay


@pytest.mark.parametrize("rung", CONFINING)
async def test_views_are_separate_and_see_the_workspace_as_it_is_now(inside, folder, rung):
    inside.put({"a": "old", "b": "old"})
    with folder.view() as one, folder.view() as two:
        writes = [(one, "echo -n one > a"), (two, "rm a")]
        await asyncio.gather(*(view.run(it, 60, CONFINED) for view, it in writes))
        inside.put({"b": "new", "c": "new"})
        assert (await one.run("cat *", 60, CONFINED)).output == "onenewnew"
        assert (await two.run("cat *; pwd", 60, CONFINED)).output == f"newnew{inside.project}\n"
        assert await one.search(folder.root, "one", None, Grant()) == "a:1:one\n"
    assert inside.tree() == {"a": "old", "b": "new", "c": "new"}


@pytest.mark.parametrize("rung", CONFINING)
@pytest.mark.parametrize("state", ["../.atomic-agent", "state"])
async def test_trials_share_a_view_and_leave_no_trace_in_it(inside, monkeypatch, rung, state):
    await force(inside, monkeypatch, rung)
    inside.put({"a": "old", "d/old": "", "e/.env": ""})
    folder = Folder(str(inside.project), os.path.abspath(state), Log(), dict)
    script = "cat a; find . -type f | sort; mkdir $TMPDIR/own; echo lost > a; rm -r d; touch x"
    with folder.view() as view:
        await view.run("echo new > a; rm -r d; mkdir d; touch d/new e/new", 60, CONFINED)
        for _ in range(2):
            trials = [view.trial(["/bin/sh", "-c", script], 60, CONFINED) for _ in range(2)]
            outputs = {it.output for it in await asyncio.gather(*trials)}
            assert outputs == {"new\n./a\n./d/new\n./e/new\n"}
    await folder.close()


@pytest.mark.parametrize("rung", CONFINING)
@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel"])
async def test_detached_children_end_with_the_command(inside, folder, rung, ending):
    command = "setsid sleep 300 & sleep 0.05" + ("" if ending == "exit" else "; sleep 300")
    with folder.view() as view, contextlib.suppress(TimeoutError):
        await folder.walls.rung()
        async with asyncio.timeout(0.2 if ending == "cancel" else None):
            await view.run(command, 0.2 if ending == "timeout" else 60, CONFINED)
    assert [it.pid for it in inside.processes()] == [os.getpid()]


@pytest.mark.parametrize(
    ("rung", "mode"), [("overlay", "auto"), ("landlock", "auto"), ("none", "bypass")]
)
async def test_commands_end_with_an_agent_that_is_killed(machine, server, monkeypatch, rung, mode):
    await force(machine, monkeypatch, rung)
    server.script("big", shell("sleep 300 & touch begun; wait"))
    with machine.start("run", "--solo", "--mode", mode, "Go.") as process:
        until(lambda: any("begun" in it[2] for it in os.walk(machine.home)) or process.poll())
        process.kill()
        assert process.wait() == -9
    until(lambda: not machine.processes(), 20)


def test_a_command_ends_with_an_agent_that_is_killed_as_it_starts(machine):
    assert machine.solo(shell("kill -9 $PPID; sleep 300")).code == -9
    until(lambda: not machine.processes(), 20)


@pytest.mark.parametrize("rung", ["overlay", "bwrap-overlay", "landlock"])
async def test_rules_and_protected_paths_bind_auto_modes_commands(inside, monkeypatch, rung):
    await force(inside, monkeypatch, rung)
    before = {"a/locked/x": "x", "b/private/x": "canary", "c/.env": "canary", "sub/.git/config": ""}
    inside.put(before)
    inside.rules(
        *({"decision": "deny", "tool": "fs.write", "path": it} for it in ("a/locked", "absent")),
        {"decision": "ask", "tool": "fs.read", "path": "b/private"},
    )
    old = snapshot(inside.project)
    commands = [
        "echo y > a/locked/x; echo y > absent; echo y > sub/.git/config; echo y > free",
        "mkdir .git .atomic-agent; echo y > .git/config; echo y > .atomic-agent/config.toml",
        "mv a a2; mv b b2; mv c venv; rm -rf a b c",
        "grep -r canary .; rm -rf a2 b2 venv",
    ]
    turn = await converse(inside, *map(shell, commands), mode="auto")
    assert "canary" not in turn.results[3] and not turn.cards
    assert "absent" in turn.results[0] and ".atomic-agent" in turn.results[1]
    now = snapshot(inside.project)
    assert now.pop("free")[1] == b"y\n" and now == old


@pytest.mark.parametrize("rung", ["overlay", "bwrap-overlay"])
async def test_a_deny_rule_binds_an_unconfined_command_too(inside, monkeypatch, rung):
    await force(inside, monkeypatch, rung)
    inside.put({"locked": "x"})
    inside.rules({"decision": "deny", "tool": "fs.edit", "path": "locked"})
    await converse(inside, shell("rm locked; cp locked ~/copy"), mode="bypass")
    assert (inside.tree(), (inside.home / "copy").read_text()) == ({"locked": "x"}, "x")


@pytest.mark.parametrize("rung", ["overlay", "copy", "landlock"])
async def test_a_view_lacks_what_may_not_be_read_and_drops_what_may_not_be_written(
    inside, monkeypatch, rung
):
    await force(inside, monkeypatch, rung)
    kept = {"src/private/x": "canary", "src/.env": "canary", "src/locked": "x"}
    inside.put(kept | {"src/old": ""})
    inside.rules(
        {"decision": "deny", "path": "src/private"},
        {"decision": "deny", "tool": "fs.write", "path": "src/locked"},
    )
    inside.server.script("small", shell("ls -A src; rm -r src; mkdir src; echo -n a > src/a"))
    replies = shell("ls -A src"), delegate(task("a", ["src"]))
    turn = await converse(inside, *replies, solo=False, mode="auto")
    assert turn.results[0] == inside.server.results("small")[0] == "locked\nold"
    assert inside.tree() == kept | {"src/a": "a"}


@pytest.mark.parametrize("rung", ["overlay", "landlock"])
async def test_git_does_not_tell_what_is_hidden(inside, monkeypatch, rung):
    await force(inside, monkeypatch, rung)
    inside.put({".env": "canary", "private/x": "payroll", "a": ""})
    inside.git("init")
    inside.git("add", "-A")
    inside.git("commit", "-m", "First")
    inside.put({"a": "edited"})
    [diff] = (await converse(inside, shell("git diff; git log -p"), solo=False)).results
    assert "+edited" in diff and "canary" not in diff
    inside.rules({"decision": "deny", "path": "private"})
    for solo in (True, False):
        look = shell("git diff; git show HEAD:private/x")
        assert "payroll" not in (await converse(inside, look, solo=solo, mode="auto")).results[0]
    commit = "git -c user.name=a -c user.email=a@example.com commit -am Second"
    await converse(inside, shell(commit), mode="bypass")
    assert inside.git("show", "--name-only", "--format=%s").split() == ["Second", "a"]


@pytest.mark.parametrize("rung", ["overlay", "bwrap-overlay", "landlock"])
async def test_the_home_folder_as_the_workspace_still_hides_its_keys(inside, monkeypatch, rung):
    await force(inside, monkeypatch, rung)
    (inside.home / ".aws").mkdir()
    (inside.home / ".aws/config").write_text("lab/big")
    replies = shell("grep -r lab/big .; touch made"), call("fs_search", pattern="lab/big")
    for solo in (False, True):
        turn = await converse(inside, *replies, workspace=inside.home, solo=solo, mode="auto")
        assert "lab/big" not in "".join(turn.results)
        assert ("Discarded: made" in turn.results[0]) != solo
        assert (inside.home / "made").exists() == solo


async def test_an_allow_rule_opens_a_path_to_commands_unless_a_deny_closes_it(inside):
    for name in ("open", "closed/inner"):
        (inside.home / name).mkdir(parents=True)
        (inside.home / name / "x").write_text(f"{name}\n")
    inside.put({".env": "settings\n"})
    paths = ("~/open", "~/closed/inner", ".env")
    allows = [{"decision": "allow", "tool": "fs.read", "path": it} for it in paths]
    inside.rules(*allows, {"decision": "deny", "path": "~/closed"})
    turn = await converse(
        inside, shell("cat ~/closed/inner/x ~/open/x .env 2>&-; true"), solo=False
    )
    assert turn.results == ["open\nsettings"]


@pytest.mark.parametrize("rung", CONFINING)
async def test_a_check_imports_the_views_code_and_the_verdict_names_a_partial_rung(
    inside, monkeypatch, rung
):
    await force(inside, monkeypatch, rung)
    inside.put({"lib/calc.py": "ok = False"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    [packages] = inside.project.glob(".venv/lib/*/site-packages")
    (packages / "calc.pth").write_text(str(inside.project / "lib"))
    script = inside.project / ".venv/bin/check"
    script.write_text(f"#!{inside.project}/.venv/bin/python\nimport calc\nassert calc.ok\n")
    script.chmod(0o755)
    inside.server.script("small", write("lib/calc.py", "ok = True"))
    job = task("a", ["lib/calc.py"], checks=[f"cd {inside.project} && .venv/bin/check"])
    turn = await converse(inside, delegate(job), solo=False, mode="auto")
    assert turn.statuses == {"a": "verified"}
    assert ("partly confined (landlock)" in turn.results[0]) == (rung == "landlock")
    assert len(turn.notices) == (rung == "landlock")
    assert not (await converse(inside, shell("true"), mode="auto")).notices


@pytest.mark.parametrize("rung", ["copy"])
async def test_a_copy_is_reused_and_brought_up_to_date(inside, folder, rung):
    inside.put({"same": "", "changed": "1"})
    stamps = []
    for text in ("2", "3"):
        with folder.view() as view:
            ran = await view.run("stat -c %z same; cat changed; ls; touch left", 60, CONFINED)
        stamps.append(ran.output.split("\n"))
        inside.put({"changed": text})
    assert stamps[0][0] == stamps[1][0] and stamps[1][1:] == ["2changed", "same", ""]
    for _ in range(3):
        with folder.view() as view:
            assert (await view.run("rm same", 60, CONFINED)).code == 0


@pytest.mark.parametrize("rung", ["copy"])
async def test_copies_do_not_fill_the_disk(inside, folder, rung):
    inside.put({"a": ""})
    with folder.view() as view:
        await asyncio.gather(*(view.trial(["/bin/true"], 60, CONFINED) for _ in range(9)))
        assert len(os.listdir(inside.state / "copies")) <= 4
        inside.put({"data/sparse": ""})
        os.truncate("data/sparse", shutil.disk_usage(".").total)
        with pytest.raises(Refusal, match="leave out data"):
            await view.run("true", 60, CONFINED)
        without = Grant(commands="confined", hidden=(str(inside.project / "data"),))
        assert (await view.run("ls", 60, without)).output == "a\n"


async def test_where_nothing_confines(inside, monkeypatch):
    monkeypatch.setenv("ATOMIC_AGENT_CONFINEMENT", "none")
    inside.configure(tables='[checks.made]\ncommand = "test -e a"')
    inside.server.script("small", shell("echo -n a > a"), call("fs_search"))
    replies = [shell("touch x"), delegate(task("b", ["a"], checks=["touch y"]))]
    replies.append(delegate(task("a", ["a"], checks=["@made"])))
    turn = await converse(inside, *replies, solo=False, mode="auto", approve=User("once"))
    assert "your commands cannot run" in turn.results[0] and "named check" in turn.results[1]
    assert turn.statuses == {"b": "failed", "a": "verified"} and "unconfined" in turn.results[2]
    assert [card.intent.command for card in turn.cards] == ["echo -n a > a"]
    assert (inside.tree(), inside.server.results("small")[1]) == ({"a": "a"}, "a")
    assert (await converse(inside, shell("touch z"), mode="auto")).finished.status == "denied"


# Each makes namespaces of its own, so the system's settings stay as they are.
AS_USER = "unshare --user --map-user=1000 --map-group=1000"
LIMITED = "unshare -r sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec \"$@\"' sh"
SYSTEMS = {
    "a user": (AS_USER, "overlay"),
    "no user namespaces": (f"{LIMITED} setpriv --bounding-set=-all", "landlock"),
    "a mount inside": ("unshare -rm sh -c 'mount -t tmpfs x data; exec \"$@\"' sh", "copy"),
}


@pytest.mark.parametrize("system", SYSTEMS)
async def test_the_probe_chooses_the_rung_and_doctor_shows_it(machine, server, monkeypatch, system):
    wrapper, rung = SYSTEMS[system]
    (machine.project / "data").mkdir()
    await force(machine, monkeypatch, rung)
    del machine.env["ATOMIC_AGENT_CONFINEMENT"]

    def run(command):
        settings = {"cwd": machine.project, "env": machine.env, "text": True}
        done = subprocess.run(f"{wrapper} {command}", shell=True, capture_output=True, **settings)
        return Ended(done.returncode, done.stdout, done.stderr)

    if run("true").code:
        pytest.skip("this system cannot be imitated here")
    checks = {it["id"]: it for it in run(f"{COMMAND} doctor --json").last["checks"]}
    assert checks["confinement"]["detail"].startswith(f"{rung}:")
    assert ("user.max_user_namespaces" in checks["confinement"]["detail"]) == (rung == "landlock")
    machine.put({"old/x": ""})
    server.script("big", delegate(task("a", ["a", "old"], checks=["test -e a -a ! -e old"])))
    server.script("small", shell("touch a ~/../outside; rm -r old; mkdir -m 0 closed; chmod 0 a"))
    assert run(f"{COMMAND} run --json --mode auto Go").statuses == {"a": "verified"}
    assert machine.tree() == {"a": ""} and not (machine.home.parent / "outside").exists()
    assert not os.listdir(machine.state / "views")
    if system == "a user":
        (machine.project / "data").chmod(0o555)
        server.script("big", write("data/new", ""))
        run(f"{COMMAND} run --solo --mode auto Go")
        assert server.results("big")[0].endswith(f"may not write in {machine.project}/data.")
