"""The controllers on a laptop."""
