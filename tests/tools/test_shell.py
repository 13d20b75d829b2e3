import pytest
from support.scripted import shell

pytestmark = pytest.mark.parametrize("mode", ["bypass", "auto"])


def test_s1_nothing_waits_for_a_person(machine, server, mode):
    machine.put({"a": "a"})
    machine.git("init")
    machine.git("add", "a")
    commit = "git -c user.name=a -c user.email=a@example.com commit"
    server.script("big", shell("cat"), shell(commit))
    machine.cli("run", "--solo", "--mode", mode, "Go.", stdin="the agent's own input")
    cat, git = server.results("big")
    assert cat == "[No output]"
    assert "Exit code" in git


def test_s2_a_background_job_does_not_hold_the_call(machine, server, mode):
    machine.solo(shell("(while true; do echo tick; sleep 1; done) & echo started"), mode=mode)
    assert "started" in server.results("big")[0]
    assert "Timed out" not in server.results("big")[0]
    assert machine.processes() == []


def test_s3_a_timeout_keeps_the_output_and_ends_every_process(machine, server, mode):
    machine.solo(shell("echo begun; sleep 300 & sleep 300", timeout=2), mode=mode)
    assert server.results("big") == ["begun\n[Timed out after 2 s, and was stopped.]"]
    assert machine.processes() == []


def test_s4_long_output_keeps_both_ends(machine, server, mode):
    many = "echo first; yes filler | head -c 5000000; echo the error"
    wide = "echo -n first; head -c 2000000 /dev/zero | tr '\\0' x; echo the error"
    machine.solo(shell(many), shell(wide), mode=mode)
    for result in server.results("big"):
        assert result.startswith("first") and result.endswith("the error")
        assert "bytes cut here" in result and len(result) < 17_000
