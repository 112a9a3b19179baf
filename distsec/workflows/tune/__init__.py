"""``distsec tune``."""
