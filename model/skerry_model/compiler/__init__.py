"""Checks a spec, and compiles it into the plan that the controller runs."""
