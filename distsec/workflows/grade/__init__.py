"""``distsec grade``."""
