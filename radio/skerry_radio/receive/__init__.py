"""Receiving: SPEAD, TANGO and FTP into one stored and published stream. docs/receiving.md describes it."""
