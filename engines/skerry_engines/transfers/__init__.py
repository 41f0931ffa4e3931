"""The protocols and formats that staging and delivery use."""
