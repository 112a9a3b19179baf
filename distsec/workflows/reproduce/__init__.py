"""``distsec reproduce``."""
