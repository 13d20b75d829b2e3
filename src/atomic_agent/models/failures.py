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
    r"context[ _](length|window|size|limit)|prompt is too long|request_too_large"
    r"|input token count.{0,200}exceeds",
    re.IGNORECASE,
)
WINDOW = re.compile(
    r'(?:n_ctx\\?": ?|context size \(|maximum context length is |tokens > |tokens allowed \(?'
    r"|context limit: \d+ \+ \d+ > )"
    r"(\d{1,9})"
)
SPENT = ("insufficient_quota", "usage_limit_exceeded", "enforced_spend_limit_reached")
# A request that is larger than a whole minute's allowance will never get through by waiting.
OVER_RATE = re.compile(r"Request too large for .{0,200} tokens per min")
NO_QUOTA = re.compile(r"Quota exceeded .{0,200}limit: 0\b")
# Refusals that some servers give under another status than 400.
REJECTIONS = ("image input", "roles must alternate", "can only afford")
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

    def affordable_reply(self) -> int | None:
        """OpenRouter wants credit for the longest reply that the request allows."""
        found = re.search(r"can only afford (\d{4,9})", self.words)
        return int(found[1]) if found else None


class Overflow(ContextOverflow):
    def __init__(self, message: str, window: int | None) -> None:
        super().__init__(message)
        self.window = window


def classify(name: str, status: int | None, text: str, headers: Mapping[str, str]) -> AgentError:
    error = _error(text)
    said = line(_words(error) or text, 300).removesuffix(".") + "."
    message = f"{name} answered HTTP {status}: {said}" if status else f"{name} failed: {said}"
    if status == 200:
        message = f"{name} answered with no stream: {said}"
    if status is None or status == 200:
        code = error.get("code")
        kind = STATUSES.get(str(code)) or STATUSES.get(str(error.get("type")))
        status = code if isinstance(code, int) else kind or (404 if status else 500)
    if any(sign in text for sign in SPENT):
        return ModelError(f"{message} Add credit or raise the limit with the provider.")
    if NO_QUOTA.search(text):
        cure = "Turn on billing with the provider, or choose another model."
        return ModelError(f"{message} This key has no quota for this model. {cure}")
    if status == 413 or (OVER_RATE if status == 429 else OVERFLOW).search(text):
        window = WINDOW.search(text)
        return Overflow(message, int(window[1]) if window else None)
    if status in (401, 403) or "API_KEY_INVALID" in text:
        return UsageError(f"{message} Check its key.")
    if status in (400, 422) or any(sign in text for sign in REJECTIONS):
        return Rejected(message, text)
    if status == 404 or 300 <= status < 400:
        return UsageError(
            f"{message} Check the model's name, and its provider's base_url and kind."
        )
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
        body = body[0] if isinstance(body, list) else body  # as Google's come
        error = body.get("error") or body
    except (ValueError, AttributeError, LookupError, RecursionError):
        title = re.search(r"<title>([^<]{1,300})", text)  # of a proxy's or a firewall's page
        return {"message": title[1] if title else text}
    # Ollama passes on its engine's error as a string of JSON.
    return error if isinstance(error, dict) else _error(str(error))


def _words(error: dict[str, Any]) -> str:
    """With those of the provider behind a gateway, which are the ones that name the cause."""
    words = [error.get("message")]
    match error:
        case {"metadata": {"raw": str(raw)}}:
            words.append(_error(raw).get("message"))
    return ": ".join(str(it) for it in words if it)


def _wait(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        from email.utils import parsedate_to_datetime

        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    # An error inside a stream has no headers.
    delay = re.search(r'(?:"retryDelay":\s*"|try again in )(?:(\d+)m)?(\d+(?:\.\d+)?)s', text)
    return 60 * float(delay[1] or 0) + float(delay[2]) if delay else None
