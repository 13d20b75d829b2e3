"""An endpoint in the style of OpenAI's, where each request runs one whole turn."""
