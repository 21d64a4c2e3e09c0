import importlib
import os
import pathlib
import shutil
import sys
import tempfile
import zipfile

output, backend, *backend_path = sys.argv[1:]
dist = pathlib.Path(tempfile.gettempdir(), "dist")
if not any(dist.glob("*.whl")):
    sys.path[:1] = map(os.path.abspath, backend_path)
    module, _, attribute = backend.partition(":")
    builder = importlib.import_module(module)
    dist.mkdir(exist_ok=True)
    getattr(builder, attribute, builder).build_wheel(str(dist))
with zipfile.ZipFile(shutil.copy(next(dist.glob("*.whl")), output)) as wheel:
    for entry in wheel.infolist():
        os.chmod(wheel.extract(entry, "build/wheel"), entry.external_attr >> 16 & 0o111 | 0o644)
