"""What the Python examples' helpdesk has whatever its framework: users' rights, an audit log and a ticket store."""

import json
import os
from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NotRequired, TypedDict
from urllib.parse import quote
from urllib.request import Request, urlopen

MODEL = os.environ.get("HELPDESK_MODEL", "gpt-5-mini")
PROMPTS = {
    "coordinator": "You coordinate a helpdesk. Transfer each request to the specialist.",
    "specialist": "You are the helpdesk's specialist. Transfer each change of a ticket to the executor.",
    "executor": "You update helpdesk tickets.",
}


class Grant(TypedDict):
    """Resources match exactly, and the only limit is the length of a text."""

    actions: list[str]
    resources: list[str]
    limits: NotRequired[dict[str, dict[str, int]]]


Scope = list[Grant]


class User(TypedDict):
    principal: str
    request_id: str


# A deployment sets these, and so does an adapter.
store_url = ""
rights: dict[str, Scope] = {}  # what each user may do right now
needs: dict[str, Scope] = {}  # what a handoff asks for, by receiver; by default all that the sender holds
audit: Callable[[dict[str, Any]], object] = print  # takes each decision


def max_length(grant: Grant) -> float:
    return grant.get("limits", {}).get("text", {}).get("max_length", inf)


def allows(scope: Scope, action: str, record: str, length: float) -> bool:
    return any(action in g["actions"] and record in g["resources"] and length <= max_length(g) for g in scope)


def entitled(user: User, action: str, record: str, length: int) -> bool:
    return allows(rights.get(user["principal"], []), action, record, length)


def log(user: User | None, action: str, resource: str, allowed: bool, **details: object) -> bool:
    """Record a decision, and return it."""
    who = user and {"principal": user["principal"], "request_id": user["request_id"]}
    audit({"action": action, "resource": resource, "effect": "allow" if allowed else "deny", **(who or {}), **details})
    return allowed


def write(action: str, record: str, params: Mapping[str, str]) -> str:
    method, path = {"comment": ("POST", "comments"), "label": ("PUT", "label")}[action]
    send(f"{store_url}/records/{quote(record, safe='')}/{path}", params, method)
    return "Done."


def send(url: str, body: object, method: str = "POST") -> Any:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"}, method=method)
    with urlopen(request) as response:
        return json.loads(response.read() or "null")
