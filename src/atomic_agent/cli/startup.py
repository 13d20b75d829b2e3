"""Loading asyncio, msgspec and pyqwest without the modules that they import and a turn never uses.

Those are a fifth of the time to the first request. Only the command does this, since the process is
its own: a program that embeds the agent may want pyqwest's tracing.
"""

import _ssl
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

# Each with the functions that are looked up at import, to be called later if at all.
DEFERRED = {
    "json": ("loads", "dumps"),
    "opentelemetry.metrics": ("get_meter_provider", "Observation"),
    "opentelemetry.propagate": ("inject",),
    "opentelemetry.trace": ("get_tracer_provider", "set_span_in_context"),
    "secrets": (),
    "ssl": (),
    "textwrap": (),
}
VALUES: dict[str, dict[str, object]] = {
    "opentelemetry.trace": {"SpanKind": SimpleNamespace(CLIENT=None)},  # tracing is off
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
        import_module("asyncio")
        import_module("msgspec")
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
