"""The error of the model layer."""


class ModelError(Exception):
    """A model cannot be read or trained. The message is one line and names the cause."""
