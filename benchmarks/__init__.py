"""Comparisons with peers. Run one at a time, on a machine that is doing nothing else."""
