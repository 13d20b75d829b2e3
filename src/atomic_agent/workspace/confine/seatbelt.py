"""Confinement on macOS, with sandbox-exec."""

from collections.abc import Sequence

from atomic_agent.workspace.confine.sight import Sight

PROGRAM = "/usr/bin/sandbox-exec"
BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem pseudo-tty file-read*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
"""
NETWORK = """\
(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SecurityServer")
  (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd"))
"""


def command(argv: Sequence[str], sight: Sight, writable: Sequence[str], network: bool) -> list[str]:
    # The last rule that matches wins. Paths go as parameters, so they need no quoting.
    rules = [(f"{'allow' if seen else 'deny'} file-read-data", it) for it, seen in sight.items()]
    rules += [("allow file-read-data file-write*", path) for path in writable]
    lines = [f'({rule} (subpath (param "P{index}")))\n' for index, (rule, _) in enumerate(rules)]
    parameters = [f"-DP{index}={path}" for index, (_, path) in enumerate(rules)]
    profile = BASE + (NETWORK if network else "") + "".join(lines)
    return [PROGRAM, "-p", profile, *parameters, "--", *argv]
