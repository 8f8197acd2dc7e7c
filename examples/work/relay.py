"""Two scripted agents share a goal, and one takes over from the other. Run it in an empty folder."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def melra(*args: str | Path) -> Any:
    return json.loads(subprocess.run(["melra", "--json", *args], stdout=subprocess.PIPE, check=True).stdout)


def start(item: str, agent: str, *args: str, own_group: bool = False) -> subprocess.Popen[bytes]:
    """Starts the runner, with the scripted agent as its executor."""
    line = ["melra", "work", "run", item, "--agent", agent, *args, "--", sys.executable]
    return subprocess.Popen([*line, HERE / "agent.py"], stdin=subprocess.DEVNULL, start_new_session=own_group)


def finish(runner: subprocess.Popen[bytes], code: int) -> None:
    if runner.wait() != code:
        sys.exit(f"The runner exited with {runner.returncode}, where {code} was expected")


def wait_until(holds: Callable[[], object]) -> None:
    while not holds():
        time.sleep(0.2)


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


step("A planner makes three items, the last of which waits on the others")
goal = melra("goal", "create", "Greet the guests")["id"]
planned = melra(
    "goal", "plan", goal, "--role", "coder", "--role", "writer", "--", sys.executable, HERE / "planner.py"
)
greet, guests, party = (item["id"] for item in planned["items"])

step("You approve each contract, once")
for item in (greet, guests, party):
    if not melra("work", "request-approval", item)["approved"]:
        sys.exit("The contract was not approved")

step("Beta and Alpha are dispatched by role; Alpha's lease is a short one")
[beta] = melra("goal", "dispatch", goal, "--slot", "beta:writer")["claims"]
[alpha] = melra("goal", "dispatch", goal, "--slot", "alpha:coder", "--ttl", "8")["claims"]

step("Alpha is killed halfway")
doomed = start(greet, "alpha", "--token", alpha["token"], own_group=True)
wait_until(lambda: doomed.poll() is not None or melra("work", "show", greet)["notes"])
if doomed.poll() is None:
    os.killpg(doomed.pid, signal.SIGKILL)
finish(doomed, -signal.SIGKILL)

step("Beta does its own item")
finish(start(guests, "beta", "--token", beta["token"]), 0)

step("Alpha's lease runs out. It changed a file, so the item blocks")
wait_until(lambda: melra("work", "show", greet)["state"] == "blocked")
subprocess.run(["melra", "work", "handoff", greet], check=True)

step("After a retry Beta goes on from the handoff. It says that the work is done, and is wrong")
melra("work", "retry", greet)
finish(start(greet, "beta"), 1)

step("Its second attempt passes")
melra("work", "retry", greet)
finish(start(greet, "beta"), 0)

step("In the last item Beta also writes README.md, which is outside its scope, so you are asked")
last = start(party, "beta")
wait_until(lambda: last.poll() is not None or melra("status")["pending"])
if melra("status")["kind"] == "headless":
    melra("approve")
finish(last, 0)

step("The goal")
subprocess.run(["melra", "goal", "show", goal], check=True)
