"""The launcher that runs engines as pods."""
