"""The package's exceptions."""


class Error(RuntimeError):
    """A model, a saved folder or a log cannot be read, compiled or run."""


class InvalidArgument(Error, ValueError):
    """An input or an option is not one that the model takes."""
