"""Prints, as one last line of JSON, this interpreter's marker values and installed distributions."""

import os
import sys

search = [entry for entry in sys.path if entry]
# A project's own modules must not stand in for the ones imported below.
sys.path[:] = sorted(search, key=lambda entry: not entry.startswith(os.path.dirname(os.__file__)))

import json
import platform
from importlib import metadata


def describe(dist: metadata.Distribution) -> "dict[str, object]":
    # The description after the headers is most of the file, and slow to parse.
    head = (dist.read_text("METADATA") or dist.read_text("PKG-INFO") or dist.read_text("") or "").partition("\n\n")[0]
    headers = [line.partition(":") for line in head.split("\n")]

    def values(name: str) -> "list[str]":
        return [value.strip() for key, _, value in headers if key.lower() == name]

    requires = values("requires-dist") or dist.read_text("requires.txt") and dist.requires or []
    return {"name": "".join(values("name")[:1]), "version": "".join(values("version")[:1]), "requires": requires}


release = sys.implementation.version
markers = {
    "implementation_name": sys.implementation.name,
    "implementation_version": ".".join(map(str, release[:3]))
    + ("" if release.releaselevel == "final" else release.releaselevel[0] + str(release.serial)),
    "os_name": os.name,
    "platform_machine": platform.machine(),
    "platform_python_implementation": platform.python_implementation(),
    "platform_release": platform.release(),
    "platform_system": platform.system(),
    "platform_version": platform.version(),
    "python_full_version": platform.python_version(),
    "python_version": ".".join(platform.python_version_tuple()[:2]),
    "sys_platform": sys.platform,
}
found = []
for distribution in metadata.distributions(path=search):
    try:
        found.append(describe(distribution))
    except UnicodeDecodeError:  # pip skips these too
        continue
print("\n" + json.dumps({"markers": markers, "distributions": found}))
