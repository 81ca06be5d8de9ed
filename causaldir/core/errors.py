"""The exception and warning classes of the package."""


class CausaldirError(Exception):
    """The base class of every error that causaldir raises."""


class DataError(CausaldirError, ValueError):
    """The data cannot be analysed as they are."""


class FormulaError(CausaldirError, ValueError):
    """A formula is malformed, or contains an unsupported term."""


class ArgumentError(CausaldirError, ValueError):
    """An argument has the wrong type, or lies outside its range."""


class CausaldirWarning(UserWarning):
    """A caveat about a result. The result's `notes` repeat it."""
