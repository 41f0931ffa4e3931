"""The one exception that a supervision rule needs to name."""


class BadInput(ValueError):
    """The data or the parameters cannot give a right answer, so another attempt will not help."""
