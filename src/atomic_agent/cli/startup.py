"""Loading asyncio, msgspec and pyqwest without the modules that they import and a turn never uses.

Those are a quarter of the time to the first request. Only the command does this, since the process
is its own: a program that embeds the agent may want pyqwest's tracing.
"""

import _ssl
import os
import sys
import typing
from collections.abc import Callable
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

# Each with the functions that are looked up at import, to be called later if at all.
DEFERRED: dict[str, tuple[str, ...]] = {
    "json": ("loads", "dumps"),
    "opentelemetry.metrics": ("get_meter_provider", "Observation"),
    "opentelemetry.propagate": ("inject",),
    "opentelemetry.trace": ("get_tracer_provider", "set_span_in_context"),
} | dict.fromkeys(
    ("ipaddress", "platform", "secrets", "ssl", "textwrap", "tokenize", "typing_extensions"), ()
)
# What is used at import, and so cannot wait.
VALUES: dict[str, dict[str, object]] = {
    "opentelemetry.trace": {"SpanKind": SimpleNamespace(CLIENT=None)},  # tracing is off
    "platform": {"system": lambda: os.uname().sysname} if os.name == "posix" else {},
    "typing_extensions": {
        "__path__": (),  # which `from … import` asks for
        **{name: getattr(typing, name) for name in ("get_type_hints", "NotRequired", "Required")},
    },
    "ssl": {name: getattr(_ssl, name) for name in ("SSLWantReadError", "SSLSyscallError")},
}


class _StandIn(ModuleType):
    """Any name that it lacks loads the real module, so a library's change costs only time."""

    def __getattr__(self, name: str) -> Any:
        return _real(self.__name__, name)


def load_libraries() -> None:
    for name in DEFERRED.keys() - sys.modules.keys():
        sys.modules[name] = module = _StandIn(name)
        vars(module).update({it: _later(name, it) for it in DEFERRED[name]} | VALUES.get(name, {}))
    try:
        for name in ("asyncio", "msgspec", "urllib.parse"):
            import_module(name)
        import_module("pyqwest").HTTPTransport(enable_otel=False)  # the first does its look-ups
    finally:
        _withdraw()


def _withdraw() -> None:
    for name in DEFERRED:
        if isinstance(sys.modules.get(name), _StandIn):
            del sys.modules[name]


def _real(module: str, name: str) -> Any:
    _withdraw()
    return getattr(import_module(module), name)


def _later(module: str, name: str) -> Callable[..., Any]:
    return lambda *values, **named: _real(module, name)(*values, **named)
