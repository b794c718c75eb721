"""How a checker fails."""


class CheckFailed(AssertionError):
    """A broken promise. `signature` names its kind, so that two runs' failures can be compared."""

    def __init__(self, signature: str, message: str) -> None:
        super().__init__(message)
        self.signature = signature
