"""What the agent knows of its user and the project: memory, rules, trust, skills and servers."""
