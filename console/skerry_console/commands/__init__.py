"""The commands. Each imports what it needs when it is called, so that `skerry --help` loads none of it."""
