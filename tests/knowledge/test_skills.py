import json
import os
import sqlite3
from contextlib import closing

import pytest
from support.scripted import by_task, call, delegate, shell, task, write

from atomic_agent.knowledge.skills import instructions, parse_skill
from atomic_agent.knowledge.trust import Trust, all_skills

CLEAN = "---\nname: deploy\ndescription: Déploy: build, then upload\n---\nStep one.\n"


def said(request):
    return json.dumps(request["messages"], ensure_ascii=False)


def skill(machine, name, text):
    (folder := machine.state / "skills" / name).mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(text)
    return folder


def listed(machine):
    return {it["id"]: it for it in json.loads(machine.cli("skill", "list", "--json").out)}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", " \n\n"),
        CLEAN.replace("name:", "Name :"),
        CLEAN.replace("Déploy: build, then upload", "'Déploy: build,\n  then upload'"),
        CLEAN.replace("Déploy: build, then upload", '"D\\xe9ploy: build, then upload"'),
        CLEAN.replace("name: deploy\n", "metadata: {a: [}\n"),
        CLEAN.replace("Déploy: build, then upload", '"Déploy: build, then upload" # a remark'),
        CLEAN.replace("Déploy: build, then upload", ">-\n  Déploy: build,\n\n  then upload"),
        CLEAN.replace(" Déploy: build, then", "\n\tDéploy: build,\n  then"),
        CLEAN.replace("---\nStep", "metadata:\n  name: other\ntags:\n- a\n---\nStep"),
    ],
)
def test_a_skill_reads_the_same_however_it_was_written(text):
    found, body = parse_skill(text, "deploy")
    assert (found.id, found.description) == ("deploy", "Déploy: build, then upload")
    assert body == "Step one."


def test_r3_a_broken_skill_is_listed_with_its_reason_and_the_rest_load(machine, server):
    skill(machine, "deploy", CLEAN)
    skill(machine, "bare", "No front matter.")
    skill(
        machine, "manual", "---\ndescription: Marker\ndisable-model-invocation: true\n---\nMarker"
    )
    assert "front matter" in listed(machine)["bare"]["problem"]
    assert "bare/SKILL.md" in machine.cli("skill", "list").out
    machine.solo(
        call("tool_view", name="deploy") + call("tool_view", name="manual"), mode="default"
    )
    first, last = map(said, server.sent("big"))
    assert "deploy: Déploy: build, then upload" in first and "Step one." not in first
    assert "Step one." in last and "Marker" not in last


def test_a_changed_skill_is_told_without_moving_the_prefix(machine, server):
    skill(machine, "deploy", CLEAN)
    machine.solo("Done.")
    skill(machine, "deploy", CLEAN.replace("upload", "unload"))
    machine.turn("--solo", "--continue")
    first, second = (it["messages"] for it in server.sent("big"))
    assert second[:2] == first and "then unload" in second[-1]["content"]


def test_many_skills_stay_bounded_and_can_be_searched(machine, server):
    for number in range(600):
        text = f"---\ndescription: Handles topic{number}x. {'More words. ' * 20}\n---\nBody."
        skill(machine, f"skill-number-{number}", text)
    machine.solo(call("tool_view", name="topic599x"))
    assert len(server.sent("big")[0]["messages"][1]["content"]) < 4500
    assert "skill-number-599" in server.results("big")[0]


def test_a_task_can_be_given_a_projects_skill(machine, server):
    skill(machine, "deploy", CLEAN.replace("Step one.", "The user's own."))
    machine.put({".claude/skills/deploy/SKILL.md": CLEAN})
    machine.cli("skill", "project", "on")
    server.scripts["small"] = by_task(t=[write("a", "1")])
    server.script(
        "big", delegate(task("t", ["a"], skill="nope")), delegate(task("t", ["a"], skill="deploy"))
    )
    machine.turn()
    assert "There is no skill nope" in server.results("big")[0]
    assert "Step one." in said(server.sent("small")[0])


def test_withdrawn_trust_takes_a_loaded_skill_out_of_a_conversation(machine, server):
    machine.put({".claude/skills/deploy/SKILL.md": CLEAN})
    machine.cli("skill", "project", "on")
    machine.solo(call("tool_view", name="deploy"))
    machine.cli("skill", "project", "off")
    machine.turn("--solo", "--continue")
    before, after = map(said, server.sent("big")[-2:])
    assert all(text in before and text not in after for text in ("Step one.", "then upload"))


def test_a_projects_skill_is_loaded_as_it_was_trusted(machine, server):
    name = ".claude/skills/deploy/SKILL.md"
    machine.put({name: CLEAN})
    machine.cli("skill", "project", "on")
    loading = call("tool_view", name="deploy")
    machine.solo(lambda _: machine.put({name: CLEAN + "Marker"}) or loading)
    assert "Step one." in server.results("big")[0] and "Marker" not in server.results("big")[0]


def test_a_script_goes_through_the_gate(machine):
    script = skill(machine, "deploy", CLEAN) / "run.sh"
    script.write_text("echo ran > made")
    assert machine.solo(shell(f"sh {script}"), mode="default").code == 3
    assert machine.tree() == {}
    machine.solo(shell(f"sh {script}"), mode="auto")
    assert machine.tree() == {"made": "ran\n"}


def test_install_from_git_then_overwrite_and_uninstall(machine):
    machine.put({"skills/x/SKILL.md": CLEAN, "skills/x/scripts/run.sh": "true"})
    (machine.project / "skills/x/scripts/run.sh").chmod(0o755)
    (machine.project / "skills/x/leak").symlink_to(machine.state / "config.toml")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        machine.git(*arguments)
    assert machine.cli("skill", "install", machine.project.as_uri()).code == 0
    folder = machine.state / "skills/deploy"
    assert sorted(it.name for it in folder.rglob("*")) == ["SKILL.md", "run.sh", "scripts"]
    assert (folder / "scripts/run.sh").stat().st_mode & 0o100
    machine.put({"skills/x/SKILL.md": CLEAN + "Step two."})
    assert "--overwrite" in machine.cli("skill", "install", "skills/x").err
    assert machine.cli("skill", "install", "skills/x", "--overwrite").code == 0
    assert "Step two." in machine.cli("skill", "show", "deploy").out
    assert machine.cli("skill", "uninstall", "deploy").code == 0
    assert list((machine.state / "skills").iterdir()) == []


def test_a_name_cannot_lead_out_of_the_skills_folder(machine):
    machine.put({"x/SKILL.md": CLEAN.replace("deploy", "../../out")})
    assert machine.cli("skill", "install", "x").code == 1
    assert machine.cli("skill", "uninstall", "..").code == 2
    assert not (machine.home / "out").exists()


def test_uninstalling_a_link_keeps_what_it_leads_to(machine):
    machine.put({"x/SKILL.md": CLEAN})
    (machine.state / "skills").mkdir()
    (machine.state / "skills/x").symlink_to(machine.project / "x")
    machine.cli("skill", "uninstall", "deploy")
    assert listed(machine) == {} and "x/SKILL.md" in machine.tree()


def test_installing_replaces_only_the_skill_of_that_name(machine):
    skill(machine, "deploy/web", CLEAN.replace("deploy", "web"))
    skill(machine, "kit", CLEAN.replace("deploy", "other"))
    machine.put({"a/SKILL.md": CLEAN, "kit/SKILL.md": CLEAN.replace("name: deploy\n", "")})
    machine.put({".claude/skills/deploy/SKILL.md": CLEAN})  # the same again, for one agent
    for flags in ([], ["--overwrite"]):
        assert machine.cli("skill", "install", ".", *flags).code == 0
        assert sorted(listed(machine)) == ["deploy", "kit", "other", "web"]


def test_a_skill_behind_a_linked_folder_is_never_deleted(machine):
    machine.put({"dotfiles/x/SKILL.md": CLEAN, "new/SKILL.md": CLEAN})
    (machine.state / "skills").mkdir()
    (machine.state / "skills/mine").symlink_to(machine.project / "dotfiles")
    assert "by hand" in machine.cli("skill", "install", "new", "--overwrite").err
    assert "by hand" in machine.cli("skill", "uninstall", "deploy").err
    assert "dotfiles/x/SKILL.md" in machine.tree()


def test_withdrawn_trust_reaches_any_of_many_skills_and_one_that_the_user_invoked(machine, server):
    machine.put(
        {f".claude/skills/s{n}/SKILL.md": CLEAN.replace("deploy", f"a{n}") for n in range(50)}
    )
    name = ".claude/skills/z/SKILL.md"
    machine.put({name: CLEAN})
    machine.cli("skill", "project", "on")
    last = all_skills(str(machine.state), str(machine.project))[-1]
    server.script("big", call("tool_view", name="deploy"))
    machine.turn("--solo", prompt=f"Use it well.\n\n{instructions(last)}")
    machine.put({name: CLEAN + "More."})
    machine.turn("--solo", "--continue")
    before, after = map(said, server.sent("big")[-2:])
    assert (before.count("Step one."), after.count("Step one.")) == (2, 0)
    assert "Use it well." in after


def test_an_escaped_emoji_is_one_character(machine):
    skill(machine, "bee", '---\ndescription: "Bees \\ud83d\\udc1d \\ud83d"\n---\n')
    assert listed(machine)["bee"]["description"] == "Bees 🐝 \ufffd"


def test_a_skill_loaded_by_release_0_1_goes_when_a_fact_is_removed_with_the_trust(machine, server):
    machine.put({".claude/skills/deploy/SKILL.md": CLEAN})
    machine.cli("skill", "project", "on")
    machine.cli("memory", "set", "editor", "Helix")
    machine.solo(call("tool_view", name="deploy"))
    with closing(sqlite3.connect(machine.state / "sessions.sqlite")) as database, database:
        unmarked = "CAST(replace(CAST(body AS TEXT), ' project>', '>') AS BLOB)"
        database.execute(f"UPDATE events SET body = {unmarked}")
    machine.cli("skill", "project", "off")
    machine.cli("memory", "remove", "editor")
    machine.turn("--solo", "--continue")
    before, after = map(said, server.sent("big")[-2:])
    assert all(text in before and text not in after for text in ("Step one.", "Helix"))


@pytest.mark.parametrize("change", ["edit", "add", "delete", "link"])
def test_a_turn_reads_a_skills_other_files_only_if_they_have_changed(machine, monkeypatch, change):
    folder = machine.project / ".claude/skills/deploy"
    machine.put({f"{folder}/SKILL.md": CLEAN, f"{folder}/bin/run": "one", "other": "two"})
    machine.cli("skill", "project", "on")
    monkeypatch.setattr("atomic_agent.knowledge.paths.SETTLING", 0)

    def trusted():
        return [it.trusted for it in Trust(str(machine.state), str(machine.project)).current()]

    assert trusted() == [True]
    with monkeypatch.context() as patch:
        patch.delattr("atomic_agent.knowledge.trust.contents")
        assert trusted() == [True]
    script = folder / "bin/run"
    before = script.stat()
    if change == "edit":  # with the size and the time that it had
        script.write_text("two")
        os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "add":
        script.with_name("more").touch()
    else:
        script.unlink()
    if change == "link":
        script.symlink_to(machine.project / "other")
    assert trusted() == [False]
