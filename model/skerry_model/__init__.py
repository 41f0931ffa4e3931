"""What a block is, as data: its spec, plan, events and status, and the configs of its engines."""
