"""The ways in which npuemu refuses. `KernelError`, which carries a launch, is in the engine."""


class UsageError(ValueError, RuntimeError):
    """The call or the file is wrong. Also a RuntimeError, which is what pyasc raises for a wrong call."""


class UnsupportedError(NotImplementedError):
    """The kernel may be right, but npuemu does not emulate what it asks for."""


class Fault(UsageError):
    """The kernel did something that a chip cannot survive.

    The engine turns this into a fatal finding at the line that is running. `details` are further lines of
    the message, and `related` are other sites with a remark on each.
    """

    def __init__(
        self,
        code: str,
        message: str,
        fix: str,
        *,
        details: tuple[str, ...] = (),
        related: tuple[tuple[int, str], ...] = (),
    ) -> None:
        super().__init__(f"{message}; {fix}")
        self.code = code
        self.message = message
        self.fix = fix
        self.details = details
        self.related = related
