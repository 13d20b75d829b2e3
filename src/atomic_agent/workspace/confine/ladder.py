"""The ways of confining a command, from the best down."""

import os
import re
import sys
from typing import Literal

from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.workspace import within

VARIABLE = "ATOMIC_AGENT_CONFINEMENT"
APPARMOR = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


class Rung(Struct, frozen=True):
    name: str
    by: Literal["launcher", "bwrap", "landlock", "seatbelt", "nothing"]
    overlay: bool
    summary: str

    @property
    def full(self) -> bool:
        """Whether commands get namespaces, and so their view at the workspace's own path."""
        return self.by in ("launcher", "bwrap")


PARTIAL = "partial: views are copies at another path, and tests cannot open sockets"
NONE = Rung(
    "none",
    "nothing",
    False,
    "nothing confines commands: each of a worker's needs an approval, "
    "only named checks run, and the planner has none",
)
RUNGS = (
    Rung("overlay", "launcher", True, "full, with copy-on-write views"),
    Rung("bwrap-overlay", "bwrap", True, "full, with copy-on-write views, by bubblewrap"),
    Rung("copy", "launcher", False, "full, with copies as views"),
    Rung("bwrap-copy", "bwrap", False, "full, with copies as views, by bubblewrap"),
    Rung("landlock", "landlock", False, PARTIAL),
    Rung("seatbelt", "seatbelt", False, PARTIAL),
    NONE,
)


def candidates(root: str) -> list[Rung]:
    """Those to try, short of none. One that the user names is the only one."""
    if forced := os.environ.get(VARIABLE, "").strip().casefold():
        if forced not in (names := [rung.name for rung in RUNGS]):
            raise UsageError(f"{VARIABLE} has to be one of {', '.join(names)}.")
        return [rung for rung in RUNGS[:-1] if rung.name == forced]
    if sys.platform != "linux":
        return [rung for rung in RUNGS if rung.by == "seatbelt" and sys.platform == "darwin"]
    overlays = _takes_overlays(root)
    return [it for it in RUNGS[:-2] if overlays or not it.overlay]


def _takes_overlays(root: str) -> bool:
    """An overlay leaves out mounts inside the tree, and changes only files that are ours."""
    with open("/proc/self/mountinfo", errors="surrogateescape") as file:
        escaped = [line.split(" ")[4] for line in file]
    points = [re.sub(r"\\(\d{3})", lambda it: chr(int(it[1], 8)), point) for point in escaped]
    nested = any(within(point, root) and point != root for point in points)
    info, user = os.stat(root), os.geteuid()
    return not nested and info.st_uid == user and (not user or info.st_gid == os.getegid())


def cure() -> str:
    """How to get full confinement."""
    if os.environ.get(VARIABLE):
        return f"Unset {VARIABLE} to get the best that works here."
    if sys.platform != "linux":
        place = "WSL2" if sys.platform == "win32" else "a Linux virtual machine"
        return f"For full confinement, run atomic-agent in {place}."
    if os.path.exists(APPARMOR):
        return (
            "For full confinement: sudo apt install bubblewrap apparmor-profiles, and on Ubuntu "
            "24.04 then sudo apparmor_parser -r "
            "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict (copy it to /etc/apparmor.d "
            "to keep it)."
        )
    return (
        "Full confinement needs Linux 5.12 with user namespaces: raise user.max_user_namespaces, "
        "or in a container allow unshare and mount."
    )
