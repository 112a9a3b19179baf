"""The Ray Serve applications. Importing this package loads nothing, since Ray's proxy does it."""
