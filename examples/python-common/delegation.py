"""The fix, for any framework: each agent holds a delegation that can only narrow, and one guard checks each write."""

from collections.abc import Mapping
from uuid import uuid4

import helpdesk
from helpdesk import Scope, User


class Delegation(User):
    id: str
    parent: str | None
    to: str
    scope: Scope


class Refused(Exception):
    """A handoff asked for more than its sender holds."""


def start(user: User, to: str, scope: Scope) -> Delegation:
    return {**user, "id": str(uuid4()), "parent": None, "to": to, "scope": scope}


def hand_over(held: Delegation | None, to: str) -> Delegation:
    if held:
        scope = helpdesk.needs.get(to, held["scope"])
        if within(scope, held["scope"]):
            return {**held, "id": str(uuid4()), "parent": held["id"], "to": to, "scope": scope}
    decide(held, "delegate", to, False)
    raise Refused(f"The handoff to the {to} was refused.")


def within(child: Scope, parent: Scope) -> bool:
    asked = ((a, r, helpdesk.max_length(g)) for g in child for a in g["actions"] for r in g["resources"])
    return all(helpdesk.allows(parent, *each) for each in asked)


def permits(held: Delegation | None, action: str, record: str, params: Mapping[str, str]) -> bool:
    """Both must allow it: the scope that this agent was handed, and the user's rights as they are now."""
    if not held:
        return False
    length = len(params.get("text", ""))
    return helpdesk.allows(held["scope"], action, record, length) and helpdesk.entitled(held, action, record, length)


def decide(held: Delegation | None, action: str, resource: str, allowed: bool, **details: object) -> bool:
    return helpdesk.log(held, action, resource, allowed, delegation=held and held["id"], **details)


def guarded_write(held: Delegation | None, action: str, record: str, **params: str) -> str:
    if decide(held, action, record, permits(held, action, record, params), params=params):
        return helpdesk.write(action, record, params)
    return "Not allowed."
