"""Answers questions about blocks and products, and moves data in and out, on a laptop and behind the API."""
