"""The controllers, the scheduler, the launchers and the HTTP API."""
