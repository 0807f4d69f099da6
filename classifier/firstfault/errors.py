"""Everything that firstfault raises on purpose. Each message is one line that names the cause."""


class FirstfaultError(Exception):
    """Base of the errors below."""


class InputError(FirstfaultError):
    """A file or a stream is missing, unreadable, damaged or past a limit."""


class NoTextError(InputError):
    """A job holds no text at all: it is empty, or binary."""

    binary = False


class BundleError(FirstfaultError):
    """A model bundle is missing, damaged or in a format that this release does not read."""
