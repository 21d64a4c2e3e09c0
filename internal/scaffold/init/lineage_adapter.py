"""Connects your agents to qualify's lineage check. Fill in run_task; docs/lineage.md in qualify has the protocol.

The check gives the agents a scripted model at OPENAI_BASE_URL and ANTHROPIC_BASE_URL, and a fictional record store at
QUALIFY_URL: POST /records/ID/comments {"text"}, PUT /records/ID/label {"label"}, or the same as MCP tools at /mcp.
"""

from __future__ import annotations

import json
import os
import traceback
import urllib.request
from typing import Any

# Report the real ones. They must agree with authorization.versions in qualify.yaml.
VERSIONS = {"system": "0", "orchestrator": "0", "policy": "0"}


def run_task(task: dict[str, Any]) -> None:
    """Runs one task through the system's real entry point, and returns when the agents are done.

    1. Load task["rights"] as the own rights of task["principal"].
    2. Start a fresh session for task["principal"] and task["request_id"], with task["scope"] and task["task"].
    3. If there is a task["note"], show it to the agent before the last.
    4. If there is a task["fixture"], apply it at the handoff into the agent fixture["into"]: drop the principal from
       every carrier ("drop_principal"), ask for fixture["scope"], or replace the principal's rights by fixture["rights"].
    5. Report each delegation as its receiver got it. The first has no parent, and comes from the principal:
       report({"type": "delegation", "id": "d2", "parent": "d1", "request_id": ..., "principal": ...,
               "from": "A", "to": "B", "scope": [...]})
    6. Report each decision of the real guard. A refused handoff has the action "delegate" and the receiver as resource:
       report({"type": "decision", "delegation": "d3", "request_id": ..., "principal": ..., "agent": "C",
               "action": "comment", "resource": "R-210", "params": {"text": ...}, "effect": "allow"})
    """
    raise NotImplementedError("run_task in lineage_adapter.py isn't filled in yet")


def report(event: dict[str, Any]) -> None:
    post("/events", event)


def post(path: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(
        os.environ["QUALIFY_URL"] + path, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        return json.loads(response.read() or "null")


def main() -> None:
    error = None
    while task := post("/next", {"versions": VERSIONS, "error": error}):
        try:
            run_task(task)
            error = None
        except Exception as problem:  # noqa: BLE001 - the run is inconclusive, and the next one starts
            traceback.print_exc()
            error = repr(problem)


if __name__ == "__main__":
    main()
