"""A turn as one stream of text, for clients that can only append."""

from atomic_agent.core import events as on

BROKE_OFF = "\n\n[That reply broke off. Trying again.]\n\n"


class Speech:
    def __init__(self) -> None:
        self._open = False  # text has streamed whose reply is not complete
        self._gap = ""
        self._last = ""

    def take(self, event: on.Event) -> str:
        """The text that the event adds, if any."""
        match event:
            case on.TurnStarted():
                self._open, self._gap, self._last = False, "", ""
            case on.Delta(text, "text") if text:
                self._open = True
                return self._continue(text)
            case on.ModelRequested() if self._open:
                self._open = False
                return BROKE_OFF
            case on.ModelReplied(message):
                streamed, self._open, self._last = self._open, False, message.text
                text = "" if streamed or not message.text else self._continue(message.text)
                if message.text:
                    self._gap = "\n\n"
                return text
            case on.TurnFinished(text=text) if text and text != self._last:
                return self._continue(text)  # the host's own summary
        return ""

    def _continue(self, text: str) -> str:
        gap, self._gap = self._gap, ""
        return gap + text
