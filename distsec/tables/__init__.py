"""Files to streams of Arrow batches; column roles, encoding and splits."""
