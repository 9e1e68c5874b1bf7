"""The one exception that means "the input is wrong", as opposed to "the program is"."""

__all__ = ["InputError"]


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message says where, why and how to go on."""
