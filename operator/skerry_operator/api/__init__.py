"""The operator's HTTP API, which the command line and the web console share."""
