"""The parts of `LiveCounts`: reading snapshots and tickets, and folding them into a state."""
