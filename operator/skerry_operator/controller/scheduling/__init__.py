"""Turns a block's state into plain requests for the scheduler."""
