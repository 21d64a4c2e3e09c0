"""Leads editable installations, which name the real work trees, to the copy in which a check runs."""

import os
import sys

with open(os.environ["QUALIFY_LOADS"] + ".copy", "rb") as file:
    COPY, *TREES = os.fsdecode(file.read()).split("\0")


def moved(path: str) -> str:
    real = os.path.realpath(path)
    in_tree = os.path.isabs(path) and any((real + "/").startswith(tree + "/") for tree in TREES)
    is_own = in_tree and os.path.realpath(COPY + real) == COPY + real  # the copy only links to installed packages
    return COPY + real if is_own else path


sys.path[:] = map(moved, sys.path)
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):  # the finder that setuptools writes for a flat layout
        mapping = getattr(module, "MAPPING", {})
        mapping.update({package: moved(folder) for package, folder in mapping.items()})
        for folders in getattr(module, "NAMESPACES", {}).values():
            folders[:] = map(moved, folders)
