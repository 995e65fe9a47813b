"""Recordings turned into worked steps, analyses and experiments. All results are plain data."""
