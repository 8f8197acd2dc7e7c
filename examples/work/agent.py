"""A scripted agent. It reads its context, changes files through MELRA, and prints an envelope."""

import json
import subprocess
import sys
import time

AWAITS_APPROVAL = 3

context = json.load(sys.stdin)
item, token = context["id"], context["leaseToken"]


def write(path: str, content: str) -> None:
    """The token puts the write under the contract. One outside its scope waits for the person."""
    request = {
        "goal": context["objective"],
        "operation": {"kind": "file", "action": "write", "path": path, "content": content},
        "leaseToken": token,
    }
    while True:
        ran = subprocess.run(
            ["melra", "run"], input=json.dumps(request), text=True, stdout=subprocess.DEVNULL
        )
        if ran.returncode != AWAITS_APPROVAL:
            return
        time.sleep(0.3)


def greet() -> str:
    handoff, verification = context["handoff"], context["verification"]
    if handoff is None:
        write("greet.py", "def greet(name):\n    raise NotImplementedError\n")
        note = ["--summary", "Wrote the outline", "--next", "Fill in greet()"]
        checkpoint = ["melra", "work", "checkpoint", item, "--token", token, *note]
        subprocess.run(checkpoint, stdout=subprocess.DEVNULL, check=True)
        # It thinks for so long that it is killed.
        time.sleep(600)
    if verification is None:
        write("greet.py", "def greet(name):\n    return f'Hello {name}'\n")
        return f"Went on from the handoff: {handoff['openSteps'][0]}"
    write("greet.py", "def greet(name):\n    return f'Hello, {name}!'\n")
    return f"Mended it, since {verification['reason']}"


def guests() -> str:
    write("guests.txt", "Alpha\nBeta\n")
    return "Listed two guests"


def party() -> str:
    write(
        "party.py",
        "from greet import greet\n\n\ndef everyone():\n"
        "    return [greet(name) for name in open('guests.txt').read().split()]\n",
    )
    write("README.md", "Call party.everyone().\n")
    return "Joined the two parts"


work = {"greet.py": greet, "guests.txt": guests, "party.py": party}[context["contract"]["scope"][0]]
print(json.dumps({"status": "done", "summary": work()}))
