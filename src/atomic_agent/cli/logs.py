"""The log of a command that runs for long, on standard error."""

import logging

from atomic_agent.cli.output import note


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage().rstrip())


def show_logs() -> None:
    logger = logging.getLogger("atomic_agent")
    logger.addHandler(_Notes())
    logger.setLevel(logging.INFO)
    # Its errors quote the bot's token. Those that matter are logged again without it.
    logging.getLogger("telegram").addHandler(logging.NullHandler())
