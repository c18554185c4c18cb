"""How a build tells its caller what it is doing."""

from embzoo.errors import warn


class Listener:
    """Hears of a build's progress. This one ignores it; subclass it to show it."""

    def started(self, step: str) -> None:
        """A step began. Steps nest: one may start, and finish, inside another."""

    def advanced(self, fraction: float, detail: str) -> None:
        """The innermost step has done `fraction` of its work."""

    def finished(self, step: str, seconds: float, reused: bool) -> None:
        """The innermost step ended; `reused` says that its result was stored already."""

    def failed(self, step: str) -> None:
        """The innermost step ended with an error, which its caller will hear of."""

    def noted(self, message: str) -> None:
        """Something that the user should know about the result."""

    def status(self, message: str) -> None:
        """How the work is going, which has no bearing on the result. By default, a note."""
        self.noted(message)


class WarningListener(Listener):
    """The listener of a caller who gives none: notes become warnings."""

    def noted(self, message: str) -> None:
        warn(message)

    def status(self, message: str) -> None:
        pass
