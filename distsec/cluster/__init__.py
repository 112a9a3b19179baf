"""Starting a private local Ray, or joining a cluster."""
