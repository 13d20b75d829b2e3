"""Front ends for other programs: editors, OpenAI's clients and Telegram."""
