"""Telling an error that is worth a retry from one that is final, on every protocol."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from atomic_agent.core.errors import AgentError, ContextOverflow, ModelError, UsageError
from atomic_agent.core.text import line

LONGEST_WAIT = 120.0
BUSY_WAIT = 3.0
OVERFLOW = re.compile(
    r"context[ _](length|window|size)|prompt is too long|request_too_large"
    r"|input token count.{0,200}exceeds",
    re.IGNORECASE,
)
WINDOW = re.compile(
    r'(?:n_ctx\\?": ?|context size \(|maximum context length is |tokens > |tokens allowed \(?)'
    r"(\d{1,9})"
)
SPENT = ("insufficient_quota", "usage_limit_exceeded", "enforced_spend_limit_reached")
# The status that an error inside a stream stands for. Any other is the server's own fault.
STATUSES = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


class Rejected(ModelError):
    """The server cannot take this request. Its words may name a feature to leave out."""

    def __init__(self, message: str, words: str) -> None:
        super().__init__(message)
        self.words = words.lower()

    def longest_reply(self) -> int | None:
        """The model's own limit on output, if asking for more was the fault."""
        found = re.search(
            r"max_\w{0,20}tokens.{0,300}?(?:\d > |at most |\[1, |or equal to `?)(\d{4,9})",
            self.words,
        )
        return int(found[1]) if found else None


class Overflow(ContextOverflow):
    def __init__(self, message: str, window: int | None) -> None:
        super().__init__(message)
        self.window = window


def classify(name: str, status: int | None, text: str, headers: Mapping[str, str]) -> AgentError:
    error = _error(text)
    said = line(str(error.get("message") or text), 300).removesuffix(".") + "."
    message = f"{name} answered HTTP {status}: {said}" if status else f"{name} failed: {said}"
    if status is None:
        code = error.get("code")
        kind = STATUSES.get(str(code)) or STATUSES.get(str(error.get("type")), 500)
        status = code if isinstance(code, int) else kind
    if any(sign in text for sign in SPENT):
        return ModelError(f"{message} Add credit or raise the limit with the provider.")
    if status != 429 and (status == 413 or OVERFLOW.search(text)):
        window = WINDOW.search(text)
        return Overflow(message, int(window[1]) if window else None)
    if status in (401, 403) or "API_KEY_INVALID" in text:
        return UsageError(f"{message} Check its key.")
    if "image input" in text or status in (400, 422):
        return Rejected(message, text)
    if status == 404 or 300 <= status < 400:
        return UsageError(f"{message} Check the model's name and base_url.")
    wait = _wait(headers, text)
    retry = status in (408, 409, 429) or status >= 500 or (status == 402 and wait is not None)
    retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), retry)
    if retry and wait and wait > LONGEST_WAIT:
        return ModelError(f"{message} It asks for a wait of {wait:.0f} s.")
    if wait is None and status in (429, 529):
        wait = BUSY_WAIT
    return ModelError(message, retry=retry, wait=wait)


def _error(text: str) -> dict[str, Any]:
    try:
        body = msgspec.json.decode(text)
        error = body.get("error") or body
    except (ValueError, AttributeError, RecursionError):
        return {"message": text}
    # Ollama passes on its engine's error as a string of JSON.
    return error if isinstance(error, dict) else _error(str(error))


def _wait(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        from email.utils import parsedate_to_datetime

        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    delay = re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', text)
    return float(delay[1]) if delay else None
