"""Forecasts of the situation value: series of windows, grids, and rolling-origin evaluation."""
