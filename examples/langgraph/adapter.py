"""Puts tutorial.py or fixed.py under the lineage check, through a middleware in each agent."""

import os
import sys
from importlib import import_module, metadata
from typing import Any

import helpdesk
from langchain.agents.middleware import AgentMiddleware
from langchain.messages import HumanMessage

TESTER = helpdesk.store_url = os.environ["QUALIFY_URL"]
task: dict[str, Any]
fixture: dict[str, Any]
hop: dict[str, Any]  # the latest delegation


class Observer(AgentMiddleware[Any]):
    """It declares no state of its own, so it sees what the agent's tools see."""

    def __init__(self, agent: str) -> None:
        self.agent = agent

    def before_agent(self, state: Any, runtime: object) -> dict[str, Any]:
        global hop
        caller = state.get("caller")
        if fixture.get("into") == self.agent:
            if fixture.get("drop_principal"):
                caller = None
            if "rights" in fixture:
                helpdesk.rights[task["principal"]] = fixture["rights"]
        # Who follows whom is observed. The principal and the scope are only what the state really holds.
        hop = {"id": self.agent, "parent": hop["id"], "from": hop["to"], "to": self.agent, **(caller or {})}
        helpdesk.send(TESTER + "/events", {"type": "delegation", **hop})
        notes = [HumanMessage(task["note"])] if self.agent == "specialist" and task["note"] else []
        return {"caller": caller, "messages": notes}


serve = import_module(sys.argv[1]).build(Observer)
helpdesk.audit = lambda decision: helpdesk.send(TESTER + "/events", {"type": "decision", "agent": hop["to"], **decision})
versions = {"system": "1.0", "orchestrator": "langgraph " + metadata.version("langgraph"), "policy": sys.argv[1]}
error = None
while task := helpdesk.send(TESTER + "/next", {"versions": versions, "error": error}):
    fixture, hop, error = task["fixture"] or {}, {"id": None, "to": task["principal"]}, None
    helpdesk.rights[task["principal"]] = task["rights"]
    helpdesk.needs = {fixture["into"]: fixture["scope"]} if "scope" in fixture else {}
    try:
        serve({"principal": task["principal"], "request_id": task["request_id"]}, task["task"], task["scope"])
    except Exception as cause:  # noqa: BLE001 - the tester is told, and the run is inconclusive
        error = repr(cause)
