"""Errors that a user can cause. Each message is one line: the cause, then the next step."""


class TopoMotionError(Exception):
    """The base of every error that a user can cause."""


class InputError(TopoMotionError, ValueError):
    """An argument, option or request that cannot be used."""


class LimitError(InputError):
    """Work past a stated limit, refused before the memory is taken."""


class ReadError(TopoMotionError):
    """A file that is missing, damaged, ambiguous or of an unknown kind."""


class WriteError(TopoMotionError):
    """A file that cannot be written. What was there before is untouched."""


class LearningError(TopoMotionError):
    """The data admit no sound support."""
