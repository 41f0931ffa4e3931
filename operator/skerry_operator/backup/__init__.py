"""Backup and restore of a whole release, run beside the operator: `python -m skerry_operator.backup`."""
