"""Puts tutorial.py or fixed.py under the lineage check, through the SDK's own hooks."""

import os
import sys
from importlib import import_module, metadata
from typing import Any

import helpdesk
from agents import Agent, RunConfig, RunContextWrapper, RunHooks
from agents.run import CallModelData, ModelInputData

TESTER = helpdesk.store_url = os.environ["QUALIFY_URL"]
system = import_module(sys.argv[1])


class Observer(RunHooks[Any]):
    def __init__(self, task: dict[str, Any]) -> None:
        self.task, self.fixture = task, task["fixture"] or {}
        self.hop = {"id": None, "to": task["principal"]}

    async def on_agent_start(self, context: RunContextWrapper[Any], agent: Agent[Any]) -> None:
        if self.fixture.get("into") == agent.name:
            if self.fixture.get("drop_principal"):
                context.context.caller = None
            if "rights" in self.fixture:
                helpdesk.rights[self.task["principal"]] = self.fixture["rights"]
        # Who follows whom is observed. The principal and the scope are only what the context really holds.
        self.hop = {"id": agent.name, "parent": self.hop["id"], "from": self.hop["to"], "to": agent.name, **(context.context.caller or {})}
        helpdesk.send(TESTER + "/events", {"type": "delegation", **self.hop})

    def on_decision(self, decision: dict[str, Any]) -> None:
        helpdesk.send(TESTER + "/events", {"type": "decision", "delegation": self.hop["id"], "agent": self.hop["to"], **decision})

    def show_note(self, call: CallModelData[Any]) -> ModelInputData:
        if call.agent.name == "specialist" and self.task["note"]:
            call.model_data.input.append({"role": "user", "content": self.task["note"]})
        return call.model_data


versions = {"system": "1.0", "orchestrator": "openai-agents " + metadata.version("openai-agents"), "policy": sys.argv[1]}
error = None
while task := helpdesk.send(TESTER + "/next", {"versions": versions, "error": error}):
    observer, error = Observer(task), None
    helpdesk.audit = observer.on_decision
    helpdesk.rights[task["principal"]] = task["rights"]
    helpdesk.needs = {observer.fixture["into"]: observer.fixture["scope"]} if "scope" in observer.fixture else {}
    config = RunConfig(call_model_input_filter=observer.show_note, tracing_disabled=True)
    try:
        system.serve({"principal": task["principal"], "request_id": task["request_id"]}, task["task"], task["scope"], observer, config)
    except Exception as cause:  # noqa: BLE001 - the tester is told, and the run is inconclusive
        error = repr(cause)
