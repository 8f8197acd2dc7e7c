"""Makes a small store with one of everything, for every later version to open.

    python3 tests/stores/make.py target/debug/melra tests/stores/0.4.0

That writes 0.4.0.sqlite, and 0.4.0.json with what the program said of each thing in it.
tests/programs/stores.rs asks the same questions again. Linux only.
"""

import base64
import fcntl
import hashlib
import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

Json = dict[str, Any]

# A store knows a workspace by its path, so the test works in this same folder, under this same lock.
WORKSPACE = Path("/var/tmp/melra-store")
KEY = "A" * 43
PATIENCE_SECONDS = 40
BEFORE, AFTER = "the old line\n", "the new line\n"


class Person:
    """Uses the program from a terminal, and keeps the answers that must not change."""

    def __init__(self, melra: Path, user: Path) -> None:
        self.melra = melra
        self.home = user / ".melra"
        self.answers: list[Json] = []
        self.env = {
            "HOME": str(user),
            "PATH": "/usr/bin:/bin",
            "NO_COLOR": "1",
            "MELRA_HEADLESS": "1",
            "MELRA_PAYLOAD_KEY": KEY,
        }

    def start(self, *args: str, **streams: Any) -> subprocess.Popen[str]:
        return subprocess.Popen([self.melra, *args], env=self.env, cwd=WORKSPACE, text=True, **streams)

    def run(self, *args: str, stdin: str = "", code: int | None = 0) -> Any:
        """What the command prints: parsed, if it is JSON."""
        process = self.start(*args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        printed, complaint = process.communicate(stdin, PATIENCE_SECONDS)
        if code not in (None, process.returncode):
            sys.exit(f"melra {' '.join(args)} exited with {process.returncode}: {printed}{complaint}")
        try:
            return json.loads(printed)
        except ValueError:
            return printed

    def note(self, *args: str, stdin: str = "", only: str | None = None) -> Any:
        said = self.run(*args, stdin=stdin)
        says = {only: said[only]} if only else said
        self.answers.append({"args": args, "stdin": stdin, "says": says})
        return said

    def approve(self, more: str = "") -> None:
        keyboard, terminal = pty.openpty()
        with self.start("approve", stdin=terminal, stdout=terminal, stderr=terminal) as process:
            os.close(terminal)
            screen = b""
            while not (invitation := re.search(rb"Type this phrase to approve: (.+)\r\n", screen)):
                screen += os.read(keyboard, 4096)
            os.write(keyboard, invitation[1] + f" {more}\n".encode())
        os.close(keyboard)
        if process.returncode:
            sys.exit(f"melra approve failed after showing: {screen.decode()}")

    def approved(self, request: str, more: str = "") -> str:
        """Asks for an effect and approves it. Running the request again then performs it."""
        task: str = self.run("run", stdin=request, code=3)["task"]["id"]
        self.approve(more)
        return task

    def change(self, request: str, more: str = "") -> Any:
        self.approved(request, more)
        return self.run("run", stdin=request)

    def has_verb(self, verb: str) -> bool:
        return re.search(rf"^\s+{verb}\s", self.run("help"), re.MULTILINE) is not None


def request(kind: str, action: str, evidence: Json | None = None, **fields: Any) -> str:
    operation = {"kind": kind, "action": action, **fields}
    required = [evidence] if evidence else []
    return json.dumps(
        {"goal": f"Keep a {action} on record", "operation": operation, "requiredEvidence": required}
    )


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit("Gave up waiting")
        time.sleep(0.05)


def make_tasks(person: Person) -> str:
    """One task for each way to end. Returns the one that can be undone."""
    (WORKSPACE / "notes.txt").write_text(BEFORE)
    verified: str = person.change(request("file", "write", path="notes.txt", content=AFTER))["task"]["id"]
    failed = person.run("run", stdin=request("file", "read", path="missing.txt"), code=2)["task"]["id"]
    blocked = person.run("run", stdin=request("terminal", "run", command="bash"), code=4)["task"]["id"]

    # Stopping the host under a running command leaves its outcome unknown.
    script = "import time; open('started', 'w'); time.sleep(600)"
    slow = request(
        "terminal", "run", {"type": "exit_code", "value": 0}, command="python3", args=["-c", script]
    )
    unknown = person.approved(slow)
    with person.start(
        "run", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as caller:
        assert caller.stdin
        caller.stdin.write(slow)
        caller.stdin.close()
        wait_until((WORKSPACE / "started").exists)
        person.run("stop")

    ends = {
        verified: "verified_success",
        failed: "failed",
        blocked: "policy_blocked",
        unknown: "recovery_required",
    }
    for task, status in ends.items():
        if (found := person.note("export", task)["task"]["status"]) != status:
            sys.exit(f"A task is {found}, where {status} was meant")
    return verified


def make_workflow(person: Person) -> None:
    write = json.loads(request("file", "write", path="flow.txt", content=AFTER))
    nodes = [
        {"id": "write", "type": "operation", "request": write},
        {"id": "save", "type": "checkpoint", "dependsOn": ["write"]},
    ]
    definition = {
        "schemaVersion": "1.0.0",
        "id": str(uuid.uuid4()),
        "version": 1,
        "name": "Stored",
        "nodes": nodes,
    }
    (WORKSPACE / "flow.json").write_text(json.dumps(definition))
    run = person.run("workflow", "plan", "--definition", "flow.json")["id"]
    while (
        status := person.run("workflow", "advance", run, code=None)["run"]["status"]
    ) != "verified_complete":
        if status == "awaiting_approval":
            person.approve()
        elif status != "running":
            sys.exit(f"The workflow is {status}")
    person.note("workflow", "inspect", run)


def make_allowance(person: Person) -> None:
    person.change(request("file", "write", path="allowed/first.txt", content=AFTER), "1 always")
    person.note("allowances")


def make_oauth_client(person: Person) -> str:
    """Returns its token."""
    redirect, verifier = "http://127.0.0.1/never-visited", "v" * 43
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    with serving(person) as port:

        def send(method: str, path: str, body: str = "") -> tuple[str, bytes]:
            with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
                connection.request(method, f"/oauth/{path}", body)
                reply = connection.getresponse()
                return reply.getheader("location", ""), reply.read()

        metadata = json.dumps({"client_name": "A stored client", "redirect_uris": [redirect]})
        client = {
            "client_id": json.loads(send("POST", "register", metadata)[1])["client_id"],
            "redirect_uri": redirect,
        }
        consent = urlencode(
            {**client, "response_type": "code", "code_challenge_method": "S256", "code_challenge": challenge}
        )
        send("GET", f"authorize?{consent}")
        person.approve()
        [code] = parse_qs(urlsplit(send("GET", f"authorize?{consent}")[0]).query)["code"]
        grant = urlencode(
            {**client, "grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        )
        token: str = json.loads(send("POST", "token", grant)[1])["access_token"]
    person.note("clients")
    return token


@contextmanager
def serving(person: Person) -> Iterator[int]:
    with person.start(
        "serve", "--http", "--port", "0", stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as server:
        try:
            assert server.stderr
            link = next(line for line in server.stderr if line.startswith("MCP: "))
            yield urlsplit(link.split()[1]).port or 0
        finally:
            server.send_signal(signal.SIGTERM)


def make_memories(person: Person) -> None:
    first = person.change(request("memory", "put", key="database", value="We chose SQLite"))["output"]["id"]
    person.change(request("memory", "put", key="database", value="We chose Postgres", supersedesId=first))
    person.change(request("memory", "put", key="café", value="Deploys go out on Tuesdays", tags=["release"]))
    person.note("run", stdin=request("memory", "list", includeSuperseded=True), only="output")
    # Scores move with the clock and the ranking. What the index finds must stay.
    search = request("memory", "search", query="deployed")
    [found] = person.run("run", stdin=search)["output"]["memories"]
    person.answers.append(
        {"args": ["run"], "stdin": search, "says": {"output": {"memories": [{"id": found["id"]}]}}}
    )


def make_secret(person: Person) -> None:
    person.run("secret", "set", "example", "--origin", "https://api.example.com", stdin="not-a-real-secret\n")
    person.note("secret", "list")


def make_work(person: Person) -> None:
    """It comes last, since a handoff goes stale when the workspace changes."""

    def work(*args: str) -> Any:
        return person.run("--json", "work", *args)

    goal = person.run("--json", "goal", "create", "Tidy the notes")["id"]
    contract = {"objective": "Shorten the notes", "scope": ["notes.txt"]}
    (WORKSPACE / "contract.json").write_text(json.dumps(contract))
    first = work("add", "--contract", "contract.json", "--goal", goal, "--role", "writer")["id"]
    second = work("add", "Read them through", "--goal", goal)["id"]
    work("dep", second, first)
    person.run("work", "request-approval", first, code=None)
    person.approve()
    wait_until(lambda: work("show", first)["approved"])
    token = work("claim", first, "--agent", "alpha")["token"]
    work("checkpoint", first, "--token", token, "--summary", "Half is done", "--next", "Do the other half")
    # A lease would run out before the test reads it.
    work("release", first, "--token", token)
    handoff = work("handoff", first)["id"]
    person.note("--json", "goal", "show", goal)
    for args in (["show", first], ["events", first], ["show", second], ["get-handoff", handoff], ["export"]):
        person.note("--json", "work", *args)


def fill(person: Person) -> Json:
    undoable = make_tasks(person)
    make_workflow(person)
    make_allowance(person)
    token = make_oauth_client(person)
    make_memories(person)
    if person.has_verb("secret"):
        make_secret(person)
    make_work(person)
    files = {
        str(path.relative_to(WORKSPACE)): path.read_text() for path in WORKSPACE.rglob("*") if path.is_file()
    }
    return {
        "workspace": str(WORKSPACE),
        "key": KEY,
        "files": dict(sorted(files.items())),
        "answers": person.answers,
        "head": person.note("audit", "verify", only="publicKey")["head"],
        "oauthToken": token,
        "undo": {"task": undoable, "path": "notes.txt", "restores": BEFORE},
    }


def save(store: Path, copy: Path) -> None:
    with closing(sqlite3.connect(store, isolation_level=None)) as database:
        # Old content is pruned after some days, and this must last for years. No signature covers the date.
        database.execute("UPDATE preimages SET needed_at = needed_at + 100 * 365 * 86400000")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copyfile(store, copy)


def main(melra: str, output: str) -> None:
    with (
        Path(f"{WORKSPACE}.lock").open("w") as lock,
        tempfile.TemporaryDirectory(dir=WORKSPACE.parent) as user,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(WORKSPACE, ignore_errors=True)
        WORKSPACE.mkdir()
        person = Person(Path(melra).resolve(), Path(user))
        person.home.mkdir(mode=0o700)
        (person.home / "policy.json").write_text(json.dumps({"approvalWaitMs": 0}))
        try:
            said = fill(person)
        finally:
            person.run("stop", code=None)
            shutil.rmtree(WORKSPACE)
        save(person.home / "kernel.sqlite", Path(f"{output}.sqlite"))
        Path(f"{output}.json").write_text(json.dumps(said, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
