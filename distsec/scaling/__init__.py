"""SpeedUp studies: splitting measured time, summing up repeats, and projecting."""
