"""The commands that score flows, and what they share."""
