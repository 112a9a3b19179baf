"""``distsec assess --follow``: every flow of a growing log is assessed once."""
