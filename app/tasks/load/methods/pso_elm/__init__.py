"""The published daily-peak method: extreme learning machines tuned by a particle swarm."""
