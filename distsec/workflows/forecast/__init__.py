"""``distsec forecast``."""
