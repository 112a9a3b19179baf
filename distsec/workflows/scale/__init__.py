"""``distsec scale``."""
