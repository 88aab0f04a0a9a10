"""The two ways in which a job ends without a result."""


class InputError(ValueError):
    """A file or a setting cannot be used. The message names the cause and the remedy."""


class ConvergenceError(RuntimeError):
    """The input was understood, but the solver found no result that can be trusted."""
