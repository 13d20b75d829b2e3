"""Ending commands that would outlive this process because it was killed."""

import contextlib
import os
import subprocess
from collections.abc import Sequence
from functools import cache

# Keeps a list of the process groups that are running. Once we are gone, it ends them.
WATCH = """exec 3<&0
(while read -r sign group; do
  old=$all all=
  for it in $old; do [ "$it" = "-$group" ] || all="$all $it"; done
  [ "$sign" = + ] && all="$all -$group"
done; kill -9 $all) <&3 &"""
# A command puts itself on the list, since we might be killed just after starting it.
ANNOUNCE = 'trap : PIPE; echo "+ $$" >&0 2>/dev/null; exec "$@" </dev/null'


def tied(argv: Sequence[str]) -> tuple[list[str], int]:
    """The command line to start in a session of its own, and the standard input to give it."""
    return ["/bin/sh", "-c", ANNOUNCE, "sh", *argv], _watcher()


def release(group: int) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(_watcher(), f"- {group}\n".encode())


@cache
def _watcher() -> int:
    """The pipe to the one watcher that serves this whole process."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        subprocess.run(
            ["/bin/sh", "-c", WATCH],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
    return writing
