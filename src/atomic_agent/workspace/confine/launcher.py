"""Confines commands on Linux, from a process of its own that imports nothing of this package.

`serve` forks for each command, so only the first pays for a Python start-up. Every command still
gets fresh namespaces and mounts, and so sees the workspace as it is now.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would import enum
import _socket
import ctypes
import marshal
import os
import select
import sys

Mounts = list[tuple[str, str, tuple[str, ...]]]  # each a kind, a target and its sources

FAILED = 125

NEWNS, NEWUTS, NEWIPC = 0x20000, 0x4000000, 0x8000000
NEWUSER, NEWPID, NEWNET = 0x10000000, 0x20000000, 0x40000000
NOSUID, NODEV, NOEXEC, BIND, REC, PRIVATE = 2, 4, 8, 0x1000, 0x4000, 0x40000
PDEATHSIG, SECCOMP, CAPBSET_DROP, SUBREAPER, NO_NEW_PRIVS = 1, 22, 24, 36, 38
AT_FDCWD, AT_RECURSIVE = -100, 0x8000
MOUNT_SETATTR, LANDLOCK_CREATE, LANDLOCK_ADD, LANDLOCK_RESTRICT = 442, 444, 445, 446
SIOCSIFFLAGS = 0x8914
WRITE_FILE, READ_FILE = 2, 4
# For each machine: its audit number, and that of socket().
MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
IO_URING_SETUP = 425
PIDFD_OPEN = 434  # conda's builds of Python have no os.pidfd_open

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


def unshare(flags: int) -> None:
    uid, gid = os.geteuid(), os.getegid()
    # Root does without a user namespace where it can: in one, others' files cannot be copied up.
    if uid == 0 and libc.unshare(flags) == 0:
        return
    must(libc.unshare(flags | NEWUSER), "user namespaces")
    maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())


def arrange(mounts: Mounts) -> None:
    mount("", "/", flags=REC | PRIVATE)
    plan = [(kind, target, [held(it) for it in sources]) for kind, target, sources in mounts]
    for kind, target, sources in plan:
        if kind == "overlay":
            os.makedirs(target, exist_ok=True)
            *lower, upper, work = sources
            options = f"lowerdir={':'.join(lower)},upperdir={upper},workdir={work}"
            mount("overlay", target, "overlay", data=f"{options},userxattr,volatile")
        elif kind == "hide":
            os.makedirs(target, exist_ok=True)
            mount("tmpfs", target, "tmpfs", NOSUID | NODEV, "mode=755")
        else:
            bind(sources[0], target)


def build(mounts: Mounts) -> list[str]:
    """Make a read-only system with these mounts. Returns the places that can be written."""
    devices = {it: held(f"/dev/{it}") for it in ("null", "zero", "full", "random", "urandom")}
    arrange(mounts)
    writable = ["/dev", "/dev/pts", *(it[1] for it in mounts if it[0] in ("overlay", "write"))]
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


def landlock(writable: list[str], readable: list[str] | None = None) -> None:
    """Beside mounts, this stops writes to FIFOs and named sockets. Given `readable`, it is all."""
    abi = libc.syscall(*wide(LANDLOCK_CREATE, None, 0, 1))
    if readable is not None and abi < 3:  # earlier versions let any file be truncated
        raise OSError("this kernel has no Landlock of Linux 6.2 or later")
    if abi < 2:  # the first version would break every rename between folders
        return
    of_files = WRITE_FILE | (abi >= 3) << 14 | (0 if readable is None else READ_FILE)
    rights = of_files | 0x3FF0 | (abi >= 9) << 16
    attributes = words(rights, 0, 3) if abi >= 6 else words(rights)
    rules = must(libc.syscall(*wide(LANDLOCK_CREATE, attributes, len(attributes), 0)), "landlock")
    granted = dict.fromkeys(readable or (), READ_FILE)
    granted |= {path: rights if os.path.isdir(path) else of_files for path in writable}
    for path, allowed in granted.items():
        try:
            place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        rule = words(allowed) + place.to_bytes(4, sys.byteorder)
        libc.syscall(*wide(LANDLOCK_ADD, rules, 1, rule, 0))  # a failure only allows less
        os.close(place)
    must(libc.syscall(*wide(LANDLOCK_RESTRICT, rules, 0)), "landlock")
    os.close(rules)


def refuse_sockets(network: bool) -> None:
    """All of them; or, given the network, those that lead to the user's services by name."""
    if os.uname().machine not in MACHINES:
        raise OSError(f"sockets cannot be filtered on {os.uname().machine}")
    machine, socket = MACHINES[os.uname().machine]
    load, equal, at_least, answer = 0x20, 0x15, 0x35, 0x06
    # Each step is an operation, how many steps to skip if true and if false, and a value.
    steps = [
        (load, 0, 0, 4),
        (equal, 0, 7, machine),
        (load, 0, 0, 0),
        (at_least, 5, 0, 0x40000000),  # the x32 calls
        (equal, 4, 0, IO_URING_SETUP),
        (equal, 0, 2, socket),
        (load, 0, 0, 16),
        (equal, 1, 0 if network else 1, _socket.AF_UNIX),
        (answer, 0, 0, 0x7FFF0000),
        (answer, 0, 0, 0x50000 | 101),  # ENETUNREACH
    ]
    packed = (code | yes << 16 | no << 24 | value << 32 for code, yes, no, value in steps)
    program = ctypes.create_string_buffer(words(*packed))
    header = words(len(steps), ctypes.addressof(program))
    must(libc.prctl(*wide(SECCOMP, 2, header, 0, 0)), "seccomp")


def code_of(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def execute(argv: list[str], env: dict[str, str]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], argv, env)


def enter(mounts: Mounts, cwd: str, network: bool) -> None:
    """As pid 1: build the system, then reap. It returns in a child, which is the command."""
    writable = build(mounts)
    if not network:
        raise_loopback()
    os.chdir(cwd)
    drop_privileges()
    # Descriptors from before the mounts would be a way out, through /proc/1/fd.
    os.closerange(4, 65536)
    landlock(writable)
    if command := os.fork():
        os.close(3)
        while (ended := os.wait())[0] != command:
            pass
        os._exit(code_of(ended[1]))


def supervise() -> None:
    """Run the command that descriptor 3 describes, until it ends or the descriptor closes."""
    with open(3, "rb", closefd=False) as control:
        argv, cwd, env, network, mounts, access = marshal.loads(
            control.read(int.from_bytes(control.read(4), "big"))
        )
    prctl(SUBREAPER, 1)
    if mounts:
        unshare(NEWNS | NEWPID | NEWIPC | NEWUTS | (0 if network else NEWNET))
    if not (child := os.fork()):
        prctl(PDEATHSIG, signal.SIGKILL)
        os.setsid()
        if mounts:
            enter(mounts, cwd, network)
        else:
            os.chdir(cwd)
        if access:
            drop_privileges()
            landlock(*access)
            refuse_sockets(network)
        execute(argv, env)
    select.select([3, must(libc.syscall(*wide(PIDFD_OPEN, child, 0)), "pidfd_open")], [], [])
    os.kill(child, signal.SIGKILL)
    code = code_of(os.waitpid(child, 0)[1])
    end_orphans()
    # Nothing runs and nothing is mounted by the time that this is read.
    os.write(3, f"\n{code}".encode())


def end_orphans() -> None:
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(pid), signal.SIGKILL)
            except (OSError, IndexError):
                continue
        select.select([], [], [], 0.001)


def serve() -> None:
    """Take a pipe for output and a socket for control with each byte, until the agent is gone."""
    os.chdir("/")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = _socket.socket(fileno=0)
    while (message := requests.recvmsg(1, _socket.CMSG_SPACE(8)))[0]:
        output, control = memoryview(message[1][0][2]).cast("i")
        if not os.fork():
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(output, 1)
                os.dup2(output, 2)
                os.dup2(control, 3, inheritable=False)
                os.closerange(4, 65536)
                supervise()
            except OSError as error:
                os.write(3, str(error).encode(errors="replace"))
            finally:
                os._exit(FAILED)
        os.close(output)
        os.close(control)


def stage() -> None:
    """Inside bubblewrap: add Landlock, then run the command."""
    landlock(marshal.loads(bytes.fromhex(sys.argv[1])))
    execute(sys.argv[2:], dict(os.environ))


def veil() -> None:
    """Run a command that is otherwise unconfined with some paths hidden or read-only."""
    mounts, cwd = marshal.loads(bytes.fromhex(sys.argv[1])), os.getcwd()
    unshare(NEWNS)
    arrange(mounts)
    for kind, target, _ in mounts:
        if kind != "write":
            set_writable(target, False, AT_RECURSIVE)
    os.chdir(cwd)
    execute(sys.argv[2:], dict(os.environ))
