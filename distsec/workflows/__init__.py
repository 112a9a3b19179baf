"""One typed configuration and one function for each command."""
