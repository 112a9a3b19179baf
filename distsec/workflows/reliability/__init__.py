"""``distsec reliability``."""
