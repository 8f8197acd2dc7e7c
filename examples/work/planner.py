"""A scripted planner: whatever the goal, it answers with the same three items."""

import json
import sys
from collections.abc import Sequence


def task(
    key: str, role: str, objective: str, path: str, check: str, depends_on: Sequence[str] = ()
) -> dict[str, object]:
    contract = {
        "objective": objective,
        "scope": [path],
        # -B keeps Python from writing caches, which would change the workspace under the check.
        "commands": [{"id": "check", "executable": "python3", "args": ["-B", "-c", check]}],
        "criteria": [{"id": "works", "description": objective, "commandIds": ["check"]}],
    }
    return {"key": key, "role": role, "contract": contract, "dependsOn": list(depends_on)}


json.load(sys.stdin)
tasks = [
    task(
        "greet",
        "coder",
        "Greet one guest",
        "greet.py",
        "from greet import greet; assert greet('Alpha') == 'Hello, Alpha!', greet('Alpha')",
    ),
    task(
        "guests",
        "writer",
        "List the guests",
        "guests.txt",
        "assert open('guests.txt').read().split() == ['Alpha', 'Beta']",
    ),
    task(
        "party",
        "coder",
        "Greet every guest",
        "party.py",
        "from party import everyone; assert everyone() == ['Hello, Alpha!', 'Hello, Beta!']",
        depends_on=["greet", "guests"],
    ),
]
print(json.dumps({"tasks": tasks}))
