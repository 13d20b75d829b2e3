"""Small home folders of other agents."""

import json
import sqlite3

from atomic_agent.core import events as on
from atomic_agent.knowledge.memory import Memory
from atomic_agent.store.sessions import Sessions


def put(folder, files):
    """A list is written as JSON lines, and a dict as JSON."""
    for name, content in files.items():
        if isinstance(content, list):
            content = "".join(json.dumps(it) + "\n" for it in content)
        elif isinstance(content, dict):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def database(path, **tables):
    """Left open, so that its rows are still in the log, as while its program runs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute("PRAGMA journal_mode = WAL")
    for name, rows in tables.items():
        columns = list({key: None for row in rows for key in row})
        connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})"
        connection.executemany(insert, [[row.get(it) for it in columns] for row in rows])
    return connection


def skill(name, body="Do it."):
    return f"---\nname: {name}\ndescription: About {name}\n---\n{body}\n"


def claude(id, parent, role, content, **more):
    message = {"role": role, "content": content}
    return {"uuid": id, "parentUuid": parent, "type": role, "message": message} | more


def claude_chat(*texts):
    roles = ("user", "assistant")
    return [
        claude(f"u{n}", f"u{n - 1}" if n else None, roles[n % 2], it) for n, it in enumerate(texts)
    ]


def pi(id, parent, role, content, **more):
    message = {"role": role, "content": content} | more
    return {"type": "message", "id": id, "parentId": parent, "message": message}


def snapshot(folder):
    return {it: it.is_file() and it.read_bytes() for it in folder.rglob("*")}


def stored(state):
    """All of the state folder's bytes."""
    return b"".join(filter(None, snapshot(state).values()))


def said(state):
    """What the user and the model said, in each conversation."""
    sessions = Sessions(str(state))
    chats = [
        [
            it.text if isinstance(it, on.TurnStarted) else it.message.text
            for it in sessions.events(session.id)
            if isinstance(it, on.TurnStarted)
            or (isinstance(it, on.ModelReplied) and it.message.text)
        ]
        for session in sessions.list()
    ]
    sessions.close()
    return sorted(chats)


def remembered(state):
    with Memory(str(state)) as memory:
        return [it.value for it in memory.facts()], sorted(it.text for it in memory.notes())
