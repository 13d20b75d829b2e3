"""What the cloud is sent is what the user pays for."""

import json

from support.scripted import by_task, delegate, task, write


def size(value):
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


def test_requests_and_reports_stay_small_in_a_project_of_400_files(machine, server):
    paths = [f"src/package_{n // 20}/some_module_{n}.py" for n in range(400)]
    machine.put(dict.fromkeys(paths, "value = 1\n"))
    names = dict(zip("abc", paths, strict=False))
    tasks = [task(it, [path], checks=[f"grep -q 2 {path}"]) for it, path in names.items()]
    server.script("big", delegate(*tasks))
    server.scripts["small"] = by_task(**{it: [write(path, "2")] for it, path in names.items()})
    assert set(machine.turn().statuses.values()) == {"verified"}
    first = server.sent("big")[0]
    assert size([first["messages"][0], first["tools"]]) <= 5500
    assert size(first) <= 7000
    assert len(server.results("big")[0]) <= 1200
    assert size(server.sent("small")[0]) <= 3200
    assert "src/package_19/(20)" in first["messages"][1]["content"]
