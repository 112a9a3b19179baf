"""``distsec mine``."""
