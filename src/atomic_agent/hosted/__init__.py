"""The hosted Planner: a team writes a plan with a sealed agent, and then runs it."""
