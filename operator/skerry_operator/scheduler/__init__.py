"""Takes plain requests and capacity, and gives grants. Start with `scheduler`. Only `live` does I/O."""
