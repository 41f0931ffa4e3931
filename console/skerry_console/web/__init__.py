"""The web console: a server on loopback over one `Client`, and the pages that it serves."""
