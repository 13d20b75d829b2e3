"""A Telegram bot that answers only its owner."""
