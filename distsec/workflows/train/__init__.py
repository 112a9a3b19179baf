"""``distsec train``."""
