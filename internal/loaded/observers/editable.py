"""Leads editable installations, which name the real work trees, to the copy in which a check runs."""

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

with open(os.environ["QUALIFY_LOADS"] + ".copy", "rb") as file:
    COPY, *TREES = os.fsdecode(file.read()).split("\0")


def moved(path: str) -> str:
    real = os.path.realpath(path)
    in_tree = os.path.isabs(path) and any((real + "/").startswith(tree + "/") for tree in TREES)
    is_own = in_tree and not real.startswith(COPY) and os.path.realpath(COPY + real) == COPY + real  # the copy only links to installed packages
    return COPY + real if is_own else path


def move_all() -> None:
    sys.path[:] = map(moved, sys.path)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # the finder that setuptools writes for a flat layout
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: moved(folder) for package, folder in mapping.items()})
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(moved, folders)


def move_and_customize(customize: "Callable[[], None]" = site.execsitecustomize) -> None:
    move_all()
    customize()


# The observer starts either from sitecustomize, or earlier from a .pth file, when other such files are still to come.
move_all()
vars(site)["execsitecustomize"] = move_and_customize
