"""The one kind of error that users are shown as a line of text instead of a traceback."""


class UserError(Exception):
    """Something the user can put right. The message is one line and names the cause."""
