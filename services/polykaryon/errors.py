"""Every failure that a user can mend. A message is one line: the cause, and what to do."""


class PolykaryonError(Exception):
    """Base of the errors that are reported without a traceback."""


class SlideError(PolykaryonError):
    """The slide cannot be opened, or cannot be read whole."""


class ResolutionError(SlideError):
    """The slide's resolution is unknown, or too coarse for the work."""


class StoreError(PolykaryonError):
    """A result cannot be written or read."""


class ModelError(PolykaryonError):
    """A model is missing from its repository, or cannot be loaded."""


class PluginError(PolykaryonError):
    """The installed stages do not fit together."""
