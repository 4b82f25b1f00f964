"""The error that users see as one line, with no traceback."""

import click


class UserError(click.ClickException):
    """Something the user can put right. The message names the file or option and the cause."""
