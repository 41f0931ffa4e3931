"""Carries out what the core decides: commits it, changes the buffer, and launches and follows engines."""
