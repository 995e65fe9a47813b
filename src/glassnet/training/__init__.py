"""Learning: optimizers, schedules, and the one loop that trains every model."""
