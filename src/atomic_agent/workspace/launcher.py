"""Confines one command on Linux. Run as `python -I -S launcher.py SPEC PROGRAM ARGUMENT...`.

It starts for every confined command, so it imports next to nothing, not even this package.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would import enum
import ctypes
import marshal
import os
import sys

FAILED = 125
MARK = "atomic-agent: cannot confine:"

NEWNS, NEWUTS, NEWIPC = 0x20000, 0x4000000, 0x8000000
NEWUSER, NEWPID, NEWNET = 0x10000000, 0x20000000, 0x40000000
NOSUID, NODEV, NOEXEC, BIND, REC, PRIVATE = 2, 4, 8, 0x1000, 0x4000, 0x40000
PDEATHSIG, CAPBSET_DROP, NO_NEW_PRIVS = 1, 24, 38
AT_FDCWD, AT_RECURSIVE = -100, 0x8000
MOUNT_SETATTR, LANDLOCK_CREATE, LANDLOCK_ADD, LANDLOCK_RESTRICT = 442, 444, 445, 446
SIOCSIFFLAGS = 0x8914

libc = ctypes.CDLL(None, use_errno=True)


def must(result: int, what: str) -> int:
    if result < 0:
        raise OSError(f"{what}: {os.strerror(ctypes.get_errno())}")
    return result


def wide(*values: int | bytes | None) -> list[object]:
    """Arguments for a variadic function, which would leave half of an int undefined."""
    return [ctypes.c_long(it) if isinstance(it, int) else it for it in values]


def prctl(option: int, value: int) -> int:
    return int(libc.prctl(*wide(option, value, 0, 0, 0)))


def words(*values: int) -> bytes:
    return b"".join(value.to_bytes(8, sys.byteorder) for value in values)


def mount(source: str, target: str, kind: str = "", flags: int = 0, data: str = "") -> None:
    encoded = [os.fsencode(it) for it in (source, target, kind)]
    must(libc.mount(*encoded, ctypes.c_ulong(flags), os.fsencode(data)), f"mount {target}")


def set_writable(path: str, writable: bool, flags: int = 0) -> None:
    attributes = words(not writable, writable, 0, 0)
    arguments = wide(MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), flags, attributes, 32)
    must(libc.syscall(*arguments), f"remount {path}")


def held(path: str) -> str:
    """A name for the path that still works once a mount has covered it."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def bind(source: str, target: str) -> None:
    if not os.path.exists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            os.close(os.open(target, os.O_CREAT))
    mount(source, target, flags=BIND | REC)


def unshare(network: bool) -> None:
    flags = NEWNS | NEWPID | NEWIPC | NEWUTS | (0 if network else NEWNET)
    uid, gid = os.geteuid(), os.getegid()
    # Root does without a user namespace where it can: in one, others' files cannot be copied up.
    if uid == 0 and libc.unshare(flags) == 0:
        return
    must(libc.unshare(flags | NEWUSER), "user namespaces")
    maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())


def build(mounts: list[tuple[str, str, tuple[str, ...]]]) -> list[str]:
    """Make the mounts, each a kind, a target and its sources. Returns the writable ones."""
    mount("", "/", flags=REC | PRIVATE)
    plan = [(kind, target, [held(it) for it in sources]) for kind, target, sources in mounts]
    devices = {it: held(f"/dev/{it}") for it in ("null", "zero", "full", "random", "urandom")}
    writable = ["/dev", "/dev/pts"]
    for kind, target, sources in plan:
        if kind == "overlay":
            os.makedirs(target, exist_ok=True)
            options = "lowerdir={},upperdir={},workdir={},userxattr,volatile".format(*sources)
            mount("overlay", target, "overlay", data=options)
        elif kind in ("read", "write"):
            bind(sources[0], target)
        elif os.path.isdir(target):
            mount("tmpfs", target, "tmpfs", NOSUID | NODEV, "mode=755")
        elif os.path.exists(target):
            mount(devices["null"], target, flags=BIND)
        if kind in ("overlay", "write"):
            writable.append(target)
    mount("tmpfs", "/dev", "tmpfs", NOSUID, "mode=755")
    for name, source in devices.items():
        bind(source, f"/dev/{name}")
    os.mkdir("/dev/shm")
    os.mkdir("/dev/pts")
    mount("devpts", "/dev/pts", "devpts", NOSUID | NOEXEC, "newinstance,ptmxmode=0666,mode=620")
    os.symlink("pts/ptmx", "/dev/ptmx")
    for name, number in (("fd", ""), ("stdin", "0"), ("stdout", "1"), ("stderr", "2")):
        os.symlink(f"/proc/self/fd/{number}", f"/dev/{name}")
    mount("proc", "/proc", "proc", NOSUID | NODEV | NOEXEC)
    set_writable("/", False, AT_RECURSIVE)
    for path in writable:
        set_writable(path, True)
    return writable


def raise_loopback() -> None:
    control = must(libc.socket(2, 2, 0), "socket")
    request = b"lo".ljust(16, b"\0") + (1).to_bytes(2, sys.byteorder).ljust(24, b"\0")
    must(libc.ioctl(*wide(control, SIOCSIFFLAGS, request)), "loopback")


def drop_privileges() -> None:
    for capability in range(64):
        prctl(CAPBSET_DROP, capability)
    header = (0x20080522).to_bytes(4, sys.byteorder) + bytes(4)
    must(libc.capset(header, bytes(24)), "capset")
    must(prctl(NO_NEW_PRIVS, 1), "no_new_privs")


def landlock(writable: list[str]) -> None:
    """Stop what read-only mounts let through: writes to FIFOs and named sockets."""
    abi = libc.syscall(*wide(LANDLOCK_CREATE, None, 0, 1))
    if abi < 2:  # the first version would break every rename between folders
        return
    rights = 0x3FF2 | (abi >= 3) << 14 | (abi >= 9) << 16
    attributes = words(rights, 0, 3) if abi >= 6 else words(rights)
    rules = must(libc.syscall(*wide(LANDLOCK_CREATE, attributes, len(attributes), 0)), "landlock")
    for path in writable:
        rule = words(rights) + os.open(path, os.O_PATH).to_bytes(4, sys.byteorder)
        must(libc.syscall(*wide(LANDLOCK_ADD, rules, 1, rule, 0)), "landlock")
    must(libc.syscall(*wide(LANDLOCK_RESTRICT, rules, 0)), "landlock")


def follow(child: int) -> None:
    """Reap until `child` ends, then end as it did."""
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


def main() -> None:
    parent, cwd, network, mounts = marshal.loads(bytes.fromhex(sys.argv[1]))
    prctl(PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(FAILED)
    unshare(network)
    if init := os.fork():
        # Outliving pid 1 means that the mounts are gone by the time this process is.
        signal.signal(signal.SIGTERM, lambda *_: os.kill(init, signal.SIGKILL))
        follow(init)
    prctl(PDEATHSIG, signal.SIGKILL)
    os.setsid()
    writable = build(mounts)
    if not network:
        raise_loopback()
    os.chdir(cwd)
    os.closerange(3, 65536)
    drop_privileges()
    if command := os.fork():
        follow(command)
    landlock(writable)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        os.write(2, f"{MARK} {error}\n".encode())
        os._exit(FAILED)
