"""The chance that a structure of components works, its bounds, and radio links."""
