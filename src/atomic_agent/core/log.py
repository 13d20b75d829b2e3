"""A conversation's append-only log."""

from collections.abc import Callable, Iterable

from atomic_agent.core.events import Event, TurnFinished, TurnStarted, WorkerEvent, durable

Listener = Callable[[Event], None]


class Log:
    def __init__(self, events: Iterable[Event] = (), save: Listener | None = None) -> None:
        self.events = list(events)
        self._save = save
        self._listeners: tuple[Listener, ...] = ()

    def append(self, event: Event) -> None:
        """Store the event, then tell the listeners: nobody acts on what could still be lost."""
        if durable(event):
            if self._save:
                self._save(event)
            self.events.append(event)
        for listener in self._listeners:
            listener(event)

    def withheld(self, text: str) -> str:
        """The text as this log would keep it, for what reaches a model by another way."""
        return text

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with each new event, until the returned function is called."""
        self._listeners += (listener,)

        def unsubscribe() -> None:
            self._listeners = tuple(it for it in self._listeners if it is not listener)

        return unsubscribe

    def mirror(self, save: Listener) -> None:
        """Have `save` store each new event first. If it raises, the event did not happen."""
        own = self._save

        def both(event: Event) -> None:
            save(event)
            if own:
                own(event)

        self._save = both

    def turn(self) -> list[Event]:
        """The events of the latest turn."""
        for index in range(len(self.events) - 1, -1, -1):
            if isinstance(self.events[index], TurnStarted):
                return self.events[index:]
        return []

    @property
    def unfinished(self) -> bool:
        """Whether the latest turn has no end."""
        turn = self.turn()
        return bool(turn) and not any(isinstance(event, TurnFinished) for event in turn)

    def branch(self, task: str) -> "Log":
        """A log for a task's own conversation, which is copied into this one."""
        log = Log()
        log.subscribe(lambda event: self.append(WorkerEvent(task, event)))
        return log
