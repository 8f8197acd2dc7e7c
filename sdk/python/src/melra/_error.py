import re

_REFUSAL = re.compile(r"(?:MCP error -32602: )?(\w+)(?::(\S.*?))?: (.*)", re.DOTALL)


class MelraError(Exception):
    """MELRA refused a call. A task that is denied or fails is a result instead: see its `status`."""

    def __init__(self, code: str, detail: str, subject: str | None = None) -> None:
        super().__init__(code, detail, subject)
        self.code = code
        """A stable code, such as `task_not_found`, or an errno's name."""
        self.detail = detail
        """The cause, and what to do next."""
        self.subject = subject
        """What the code is about: `failed` in `task_not_executable:failed`."""

    def __str__(self) -> str:
        subject = "" if self.subject is None else f":{self.subject}"
        return f"{self.code}{subject}: {self.detail}"


def refusal(text: str) -> MelraError:
    found = _REFUSAL.fullmatch(text)
    return MelraError(found[1], found[3], found[2]) if found else MelraError("internal_error", text)
