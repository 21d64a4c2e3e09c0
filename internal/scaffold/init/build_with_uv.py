import glob
import os
import re
import shutil
import subprocess
import sys
import tempfile

# A uv in the environment, as tox-uv brings, may be too different to read the cache that the user's filled.
folders = sorted(os.get_exec_path(), key=lambda folder: os.path.abspath(folder) == os.path.join(sys.prefix, "bin"))
if program := shutil.which("uv", path=os.pathsep.join(folders)):
    # uv writes to its cache, and the host's can only be read.
    cache = tempfile.mkdtemp()
    for bucket in ("archive", "simple", "wheels"):
        for folder in glob.glob(f"{os.environ['UV_CACHE_DIR']}/{bucket}-v*"):
            os.symlink(folder, f"{cache}/{os.path.basename(folder)}")
    options = ["--link-mode=copy", "--python", sys.executable, "--cache-dir", cache]
    options += ["--out-dir", os.path.join(tempfile.gettempdir(), "dist")]
    # Without PYTHONPATH the backend isn't observed. It may itself depend on a release of this project.
    command = ["env", "-u", "PYTHONPATH", program, "build", "--wheel", *options]
    uv = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    sys.stderr.write(uv.stderr)
    # Where the cache lacks the backend, an installed one will do.
    if uv.returncode and not re.search("(?i)network .*disabled", uv.stderr):
        sys.exit(uv.returncode)
