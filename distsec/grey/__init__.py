"""Grey relational analysis of indicator tables, and the BP network beside it."""
