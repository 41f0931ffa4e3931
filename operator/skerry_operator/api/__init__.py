"""The operator's HTTP API, which the command line and the web console share."""

from skerry_operator.api.app import build_app

__all__ = ["build_app"]
