"""Starts qualify's observer, then gives way to the sitecustomize that this one hides.

Every Python on the machine imports this file, so it keeps to syntax that all of them accept.
"""

import os
import sys

folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != folder]
with open(folder + "/../start.pth", "rb") as start:
    exec(start.read())  # noqa: S102

# If there is none, site expects just this ImportError.
this = sys.modules.pop(__name__)
__import__(__name__)
