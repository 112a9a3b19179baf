"""Starting or joining Ray, and placing work on its nodes."""
