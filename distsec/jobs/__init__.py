"""Job files: reading them, running them here, and sending them to a cluster."""
