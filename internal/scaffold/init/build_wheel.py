import importlib
import os
import pathlib
import sys
import zipfile

output, backend, *backend_path = sys.argv[1:]
if not any(pathlib.Path(output).glob("*.whl")):
    sys.path[:1] = map(os.path.abspath, backend_path)
    module, _, attribute = backend.partition(":")
    builder = importlib.import_module(module)
    getattr(builder, attribute, builder).build_wheel(output)
with zipfile.ZipFile(next(pathlib.Path(output).glob("*.whl"))) as wheel:
    for entry in wheel.infolist():
        os.chmod(wheel.extract(entry, "build/wheel"), entry.external_attr >> 16 & 0o111 | 0o644)
