"""What is sent to ask for one effect."""

from typing import Literal, NotRequired, TypedDict

from ._operations import Operation

Effect = Literal["read", "mutate", "destructive"]


class Budget(TypedDict):
    maxSteps: NotRequired[int]
    maxDurationMs: NotRequired[int]
    maxRetries: NotRequired[int]


Scalar = str | float | bool | None


class ResultEqualsPredicate(TypedDict):
    type: Literal["result_equals"]
    path: str
    value: Scalar


class ResultContainsPredicate(TypedDict):
    type: Literal["result_contains"]
    path: str
    value: str


class ExitCodePredicate(TypedDict):
    type: Literal["exit_code"]
    value: int


class UrlMatchesPredicate(TypedDict):
    type: Literal["url_matches"]
    pattern: str


class PageContainsPredicate(TypedDict):
    type: Literal["page_contains"]
    text: str


class FileExistsPredicate(TypedDict):
    type: Literal["file_exists"]
    path: str


class FileAbsentPredicate(TypedDict):
    type: Literal["file_absent"]
    path: str


class FileHashPredicate(TypedDict):
    type: Literal["file_hash"]
    path: str
    sha256: str


class HttpGetPredicate(TypedDict):
    """A GET that shows whether it happened."""

    type: Literal["http_get"]
    url: str
    status: NotRequired[int]
    """Any 2xx by default."""
    text: NotRequired[str]
    """The body contains it."""
    values: NotRequired[dict[str, Scalar]]
    """By dotted path in the JSON body."""


Predicate = (
    ResultEqualsPredicate
    | ResultContainsPredicate
    | ExitCodePredicate
    | UrlMatchesPredicate
    | PageContainsPredicate
    | FileExistsPredicate
    | FileAbsentPredicate
    | FileHashPredicate
    | HttpGetPredicate
)


class Principal(TypedDict):
    kind: Literal["organization", "human", "harness", "agent", "session", "subagent", "service"]
    id: str


class Identity(TypedDict):
    """A claim, which can only narrow what the connection may do."""

    principal: Principal
    onBehalfOf: NotRequired[list[Principal]]
    """Outermost first."""


class TaskRequest(TypedDict):
    goal: str
    """Why, in a sentence. The person sees it."""
    operation: Operation
    constraints: NotRequired[list[str]]
    """Leave it empty: prose cannot be enforced."""
    forbiddenEffects: NotRequired[list[Effect]]
    budget: NotRequired[Budget]
    requiredEvidence: NotRequired[list[Predicate]]
    """Derived for file changes. A command that is not a read needs some, such as `exit_code`."""
    identity: NotRequired[Identity]
    idempotencyKey: NotRequired[str]
    """The same key and request give the first task again."""
    leaseToken: NotRequired[str]
    """To act under a work item's contract."""


class Approval(TypedDict):
    """An answer to a challenge. It counts only where the policy's `approvalChannel` is `client`."""

    approvalId: str
    phrase: str
