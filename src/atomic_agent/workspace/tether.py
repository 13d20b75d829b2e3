"""Ending commands that would outlive this process because it was killed."""

import contextlib
import os
import subprocess
import sys
import threading

# Each line lists the process groups that are running. Once we are gone, it ends the last list.
WATCH = "exec 3<&0; (while read -r now; do last=$now; done; kill -9 $last) <&3 &"

_lock = threading.Lock()
_groups: set[int] = set()
_watchers: list[int] = []  # the pipe to the one that serves this whole process, once it runs


def hold(group: int) -> None:
    with _lock:
        _groups.add(group)
        _tell()


def release(group: int) -> None:
    with _lock:
        if group in _groups:
            _groups.remove(group)
            _tell()


def prepare() -> None:
    """Start the watcher, before the first command that it has to watch."""
    with _lock:
        if not _watchers and sys.platform != "win32":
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
            _watchers.append(writing)


def _tell() -> None:
    for watcher in _watchers:
        with contextlib.suppress(BrokenPipeError):
            os.write(watcher, f"{' '.join(f'-{group}' for group in _groups)}\n".encode())
