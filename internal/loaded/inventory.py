"""Prints, as one last line of JSON, this interpreter's version, its distributions and the unmet requirements."""

from __future__ import annotations

import os
import sys

search = [entry for entry in sys.path if entry]
stdlib = os.path.dirname(os.__file__)
# A project's own modules must not stand in for the ones imported below.
sys.path[:] = sorted(search, key=lambda entry: not entry.startswith(stdlib))

import codecs
import glob
import json
import platform
import re
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from email.parser import HeaderParser
from importlib import import_module, metadata
from typing import Any

PYTHON = "Python"


def requirement_class() -> Any:
    """Returns packaging's Requirement, from the environment or from the pip that comes with Python, or else None."""
    for folder in (stdlib + "/ensurepip/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR")):
        if folder:
            sys.path.extend(glob.glob(glob.escape(folder) + "/pip-*.whl"))
    for package in ("packaging", "pip._vendor.packaging"):
        with suppress(Exception):  # a project's own module of that name may raise anything
            return import_module(package + ".requirements").Requirement
    return None


def read_text(path: str) -> str:
    """PowerShell writes "pip freeze >requirements.txt" in UTF-16, and pip reads that."""
    with open(path, "rb") as file:
        encoding = "utf-16" if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    with open(path, encoding=encoding, errors="replace") as file:
        return file.read()


def read_toml(path: str) -> Any:
    """Before Python 3.11 it takes tomli, which pytest and pip bring."""
    for name in ("tomllib", "tomli", "pip._vendor.tomli"):
        with suppress(ImportError):
            return import_module(name).loads(read_text(path))
    raise ImportError("no library reads TOML")


def from_poetry(name: str, constraint: Any) -> str:
    """Spells a dependency of Poetry's as a requirement. It is empty for one with conditions or alternatives."""
    if isinstance(constraint, dict) and constraint.keys().isdisjoint(("optional", "python", "platform", "markers")):
        constraint = constraint.get("version")
    if not isinstance(constraint, str) or "|" in constraint:
        return ""
    clauses = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*v?(\d[^\s,]*)", constraint):
        if operator in ("^", "~"):
            release = [int(part) for part in re.findall(r"\d+(?:\.\d+)*", version)[0].split(".")]
            first_nonzero = next((i for i, part in enumerate(release) if part), len(release))
            *kept, raised = release[: first_nonzero + 1 if operator == "^" else 2]
            clauses += [">=" + version, "<" + ".".join(map(str, [*kept, raised + 1]))]
        else:
            clauses.append(("==" if operator in ("", "=") else operator) + version)
    return name + ",".join(clauses)


def name_in(requirement: str) -> str:
    return canonical(re.split(r"[^\w.-]", requirement.strip())[0])


def from_pyproject(path: str) -> list[str] | None:
    config = read_toml(path)
    tools = config.get("tool", {})
    if "project" not in config and "poetry" not in tools:
        return None
    project = config.get("project", {})
    elsewhere = [from_poetry(*item) for item in tools.get("poetry", {}).get("dependencies", {}).items()]
    files = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    for file in [files] if isinstance(files, str) else files:
        elsewhere += from_requirements_txt(beside(path, file))
    overrides = tools.get("uv", {}).get("override-dependencies", [])
    replaced = set(map(name_in, overrides))
    dependencies = project.get("dependencies", filter(None, elsewhere))
    kept = [text for text in dependencies if name_in(text) not in replaced]
    return [PYTHON + project.get("requires-python", ""), *kept, *overrides]


def from_setup_cfg(path: str) -> list[str] | None:
    setup = import_module("configparser").RawConfigParser(inline_comment_prefixes="#", strict=False)
    setup.read_string(read_text(path), os.path.basename(path))
    if not setup.has_section("options"):
        return None
    lines = setup.get("options", "install_requires", fallback="").splitlines()
    return [PYTHON + setup.get("options", "python_requires", fallback=""), *filter(None, lines)]


def from_setup_py(path: str) -> list[str]:
    """Takes the lists that are written out, in the call or in a variable that is set once. Nothing is run."""
    ast = import_module("ast")
    nodes = list(ast.walk(ast.parse(read_text(path), os.path.basename(path))))
    assigned = [(target, node.value) for node in nodes if isinstance(node, ast.Assign) for target in node.targets]

    def argument(keyword: str) -> Any:
        values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == keyword]
        if len(values) == 1 and isinstance(values[0], ast.Name):
            values = [value for target, value in assigned if getattr(target, "id", "") == values[0].id]
        with suppress(ValueError):  # it is worked out
            return ast.literal_eval(values[0]) if len(values) == 1 else None

    requirements = argument("install_requires") or []
    if isinstance(requirements, str):
        requirements = requirements.split("\n")
    listed = [text for text in requirements if isinstance(text, str) and text.strip()]
    return [PYTHON + (argument("python_requires") or ""), *listed]


def from_requirements_txt(path: str) -> list[str]:
    """Leaves out pip's options, and what is asked for by a path or an address."""
    requirements = []
    for line in read_text(path).replace("\\\n", " ").splitlines():
        text = re.split(r"#|\s--", line.strip())[0].strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", text):
            requirements += from_requirements_txt(beside(path, included[1]))
        elif re.fullmatch(r"\w[^/]*", text):
            requirements.append(text)
    return requirements


def beside(path: str, name: str) -> str:
    return os.path.join(os.path.dirname(path), name)


# A project's own list comes first: beside one, requirements.txt is only somebody's way to work on it.
READERS: dict[str, Callable[[str], list[str] | None]] = {
    "pyproject.toml": from_pyproject,
    "setup.cfg": from_setup_cfg,
    "setup.py": from_setup_py,
}


def read_project(path: str, reader: Callable[[str], list[str] | None]) -> list[str] | None:
    try:
        return reader(path) if os.path.isfile(path) else None
    except (ImportError, OSError):  # no fault of the project: a library is missing, or a file is hidden from the check
        conflicts.append("the project's own requirements can't be read")
    except Exception as error:  # noqa: BLE001 (each parser has errors of its own)
        broken.append({"path": path, "problem": f"can't be parsed: {error}"})
    return []


def declared(folder: str) -> dict[str, list[str]]:
    """Returns the requirements of the nearest project by file, with that on Python among them."""
    files = {}
    for name, reader in READERS.items():
        path = os.path.join(folder, name)
        if (requirements := read_project(path, reader)) is not None:
            files[path] = requirements
            if len(requirements) > 1:  # else it names only Python, and may leave its packages to the next file
                break
    if files:
        return files
    parent = os.path.dirname(folder)
    is_top = parent == folder or any(os.path.exists(os.path.join(folder, name)) for name in (".git", "pyproject.toml"))
    outer = {} if is_top else declared(parent)
    path = os.path.join(folder, "requirements.txt")
    if READERS.keys().isdisjoint(map(os.path.basename, outer)) and os.path.isfile(path):
        return {path: read_project(path, from_requirements_txt) or []}
    return outer


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def unmet(text: str) -> str:
    """Says what is wrong with a requirement, if anything. As in "pip check", extras don't count. Notes a false marker."""
    try:
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            if "extra" not in str(requirement.marker):
                false_markers.add(text.partition(";")[2].strip())
            return ""
        if canonical(requirement.name) not in installed:
            return "which isn't installed"
        name, version, _ = installed[canonical(requirement.name)]
        if requirement.specifier and not requirement.specifier.contains(version, prereleases=True):
            return f"but {name} {version} is installed"
    except (ValueError, KeyError, RecursionError):
        return "which can't be read"
    return ""


false_markers: set[str] = set()
installed: dict[str, tuple[str, str, list[str]]] = {}
for distribution in metadata.distributions(path=search):
    try:
        # Most of the text is a README, which takes long to parse.
        record = distribution.read_text("METADATA") or ""
        headers: Any = HeaderParser().parsestr(record.partition("\n\n")[0]) if record else distribution.metadata
        requires = headers.get_all("Requires-Dist") or distribution.requires or []  # the second parses it all again
        entry = (headers.get("Name", ""), headers.get("Version", ""), requires)
    except (UnicodeDecodeError, TypeError, AttributeError, FileNotFoundError):  # damaged or missing metadata
        continue
    if entry[0]:
        installed.setdefault(canonical(entry[0]), entry)

Requirement = requirement_class()
conflicts: list[str] = []
broken: list[dict[str, str]] = []
for name, version, requires in installed.values():
    for text in requires if Requirement else []:
        is_for_extra = re.search(r"""; *extra == ["'][\w.-]+["']$""", text)  # as most are, and parsing each is slow
        problem = "" if is_for_extra else unmet(text)
        if problem:
            conflicts.append(f"{name} {version} requires {text}, {problem}")
unknown = Requirement is None and any(requires for _, _, requires in installed.values())
distributions = {name: version for name, version, _ in installed.values()}

installed[canonical(PYTHON)] = (PYTHON, ".".join(map(str, sys.version_info[:3])), [])
forbidden = []
for project_file, requires in declared(os.getcwd()).items() if Requirement else ():
    declared_in = os.path.relpath(project_file)
    for text in requires:
        problem = unmet(text)
        if problem:
            conflicts.append(f"{declared_in} requires {text}, {problem}")
        if problem.startswith("but"):
            name, version, _ = installed[name_in(text)]
            forbidden.append({"name": name, "version": version, "requirement": text, "declared_in": declared_in})

inventory = {
    "python": platform.python_version(),
    "distributions": distributions,
    "conflicts": sorted(conflicts),
    "conflicts_unknown": unknown,
    "forbidden": forbidden or None,
    "broken": broken,
    "false_markers": sorted(false_markers),
}
print("\n" + json.dumps(inventory))
