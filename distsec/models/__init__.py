"""What every kind of model shares: the folder format, the scoring protocol, the metrics."""
