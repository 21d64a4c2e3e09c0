"""Logs each file of code that this process loads, in the format that log.go reads.

It imports nothing that a project could shadow, and takes its functions before a test can replace them.
Each record is one append, so the log survives forks, kills and closed descriptors.
Every import runs through it with cold caches, where each further call costs a microsecond or two.
"""

import os
import site
import sys
from os import (
    close,
    environ,
    fsdecode,
    fsencode,
    getcwd,
    getpid,
    lstat,
    mkdir,
    read,
    readlink,
    rmdir,
    stat,
    write,
)
from os import open as open_fd
from stat import S_ISLNK, S_ISREG

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

LOG, FOLDER = environ.get("QUALIFY_LOADS", ""), environ["QUALIFY_OBSERVERS"]
STDLIB = os.path.dirname(os.__file__) + "/"
ENCODING = sys.getfilesystemencoding()
METADATA = ("-info/METADATA", "-info/PKG-INFO", "-info/entry_points.txt")
RUN_STARTED = lstat(FOLDER + "/observer.py").st_ctime_ns

try:  # hashlib would load OpenSSL, which takes longer than hashing a few files does
    hashes = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256")
except ImportError:
    hashes = __import__("hashlib")
bootstrap = sys.modules["_frozen_importlib"]
init_module_attrs = bootstrap._init_module_attrs
folders: "dict[str, tuple[str, str]]" = {}
executed: "dict[str, int]" = {}  # each file's ctime when it last ran without a name, as a loop may run it often
importing = ""  # the file that was noted last, and is about to run
bytecode: "dict[str, Any]" = {}  # the globals of bytecode.py, if the check has a cache


def follow(link: str) -> str:
    target = readlink(link)
    return target if target[0] == "/" else link.rpartition("/")[0] + "/" + target


def enter(folder: str) -> "tuple[str, str]":
    """Returns the kind of a folder's files (none for our own) and its real path. Tests may mock a part of os.path."""
    if folder not in folders:
        parent, _, name = folder.rpartition("/")
        real = parent and enter(parent)[1]
        if name == "..":
            real = real.rpartition("/")[0]
        elif name not in ("", "."):
            real += "/" + name
            if S_ISLNK(lstat(real).st_mode):
                real = enter(follow(real))[1]
        standard = (folder + "/").startswith(STDLIB) and "-packages/" not in folder[len(STDLIB) :] + "/"
        folders[folder] = "" if folder == FOLDER + "/python" else "s" if standard else "p", real
    return folders[folder]


def checksum(path: str) -> str:
    digest, fd = hashes.sha256(), open_fd(path, os.O_RDONLY)
    try:
        while data := read(fd, 1 << 18):
            digest.update(data)
    finally:
        close(fd)
    return str(digest.hexdigest())


def append(record: str) -> None:
    fd = open_fd(LOG, os.O_WRONLY | os.O_APPEND)  # kept open, it would fail tests that count descriptors
    try:
        write(fd, record.encode(ENCODING, "surrogateescape"))
    finally:
        close(fd)


def note(path: str, name: str, other_kind: str = "") -> None:
    """Logs a file. One that changed during the run may change again, so it is hashed now."""
    try:
        folder, _, base = (path if path[0] == "/" else getcwd() + "/" + path).rpartition("/")
        kind, folder = folders.get(folder) or enter(folder)
        info = lstat(real := f"{folder}/{base}")
        while not S_ISREG(info.st_mode):
            stat(real)  # fails if links go round, and follow does for what is no link
            folder, _, base = follow(real).rpartition("/")
            info = lstat(real := f"{enter(folder)[1]}/{base}")
        changed = info.st_ctime_ns
        if not kind or not name and executed.get(real) == changed:
            return
        sha256 = checksum(real) if changed >= RUN_STARTED else ""
        append(f"{other_kind or kind}\t{sha256}\t{info.st_size}\t{name.expandtabs(1)}\t{real}\0")
        if not name:
            executed[real] = changed
    except NotADirectoryError:  # a member of a zip file
        note(path.rpartition("/")[0], name, other_kind)
    except Exception:  # noqa: BLE001 (such as a made-up file name; the program must not notice)
        return


def note_metadata(path: str) -> None:
    """Logs the reading of entry points, and of metadata that was asked for by name, as importlib.metadata.version does."""
    frame: Any = sys._getframe()
    while frame and "distribution_name" not in frame.f_code.co_varnames:
        frame = frame.f_back
    if frame or path.endswith(".txt"):
        note(path, "", "m")


def plugin_words(config: "Any") -> "dict[str, str]":
    """Returns the modules of the plugins by the texts in their hooks, among which are their options, settings and marks."""
    hooks = [*config.hook.pytest_addoption.get_hookimpls(), *config.hook.pytest_configure.get_hookimpls()]
    hooks.sort(key=lambda hook: hook.function.__module__.startswith("_pytest"))  # the last to have a text keeps it
    return {
        text.replace("(", ":").partition(":")[0]: hook.function.__module__
        for hook in hooks
        for text in hook.function.__code__.co_consts
        if isinstance(text, str)
    }


def note_plugins(session: "Any") -> None:
    """Logs the modules that each test file needs like its imports: for a fixture, a mark, a setting, or to run a test."""
    named = set()
    try:
        config = session.config
        plugins = plugin_words(config)
        options = [word.partition("=")[0] for word in config.getini("addopts") if word.startswith("-")]
        settings = config._inicfg if hasattr(config, "_inicfg") else config.inicfg
        for item in session.items:
            if info := getattr(item, "_fixtureinfo", None):
                definitions = filter(None, map(info.name2fixturedefs.get, info.argnames))
                modules = [overrides[-1].func.__module__ for overrides in definitions] + [type(item).__module__]
                words = (*options, *settings, *(mark.name for mark in item.iter_markers()))
                named |= {(item.module.__file__, module) for module in (*modules, *filter(None, map(plugins.get, words)))}
    except Exception:  # noqa: BLE001 (a plugin's items may be anything)
        return
    for path, module in named:
        note(path, module or "", "f")


def watch_pytest(main: "Any") -> None:
    """Logs what the report may lack: a pytest.exit from a fixture, and the failure of a script's earlier session."""
    run_session = main._main
    parse = main.Config.parse

    def parse_and_watch(config: "Any", *args: "Any", **options: "Any") -> "Any":
        try:
            return parse(config, *args, **options)
        except Exception:  # such as a conftest.py that can't be imported
            if not os.access(LOG + ".pytest", os.F_OK):
                append(f"r\t\t1\tpytest_failed\t{getcwd()}\0")
            raise

    def run_and_watch(config: "Any", session: "Any") -> "Any":
        try:  # a mark on disk also reaches the sessions that tests start with an environment of their own
            mkdir(LOG + ".pytest")
            is_outermost = True
        except OSError:
            is_outermost = False
        has_report = "PYTEST_CURRENT_TEST" not in environ and getattr(config.option, "xmlpath", None)
        failed = False
        pid = getpid()
        try:
            return run_session(config, session)
        except main.UsageError:  # such as a path that doesn't exist
            failed = True
            raise
        except main.exit.Exception:
            if has_report:
                append(f"r\t\t1\tearly_exit\t{config.rootdir}\0")
            raise
        finally:
            note_plugins(session)
            if is_outermost and getpid() == pid:  # a test's fork may come here too
                rmdir(LOG + ".pytest")
            if is_outermost and (failed or session.testsfailed):
                append(f"r\t\t1\tpytest_failed\t{config.rootdir}\0")

    main.Config.parse = parse_and_watch
    main._main = run_and_watch


def init_and_note(spec: "Any", module: "Any", *, override: bool = False) -> "Any":
    """Stands in for the one step that every loader's modules go through, pytest's and extensions included."""
    global importing
    if getattr(spec, "has_location", False):
        note(importing := spec.origin, spec.name)
        if spec.name == "_pytest.junitxml" and hasattr(main := sys.modules.get("_pytest.main"), "_main"):
            watch_pytest(main)
        if bytecode and type(spec.loader).__name__ == "AssertionRewritingHook":
            bytecode["cache_rewriting"]()
    return init_module_attrs(spec, module, override=override)


def audit(event: str, args: "tuple[Any, ...]") -> None:
    """Sees code that runs without an import: scripts, -m, runpy, and exec of a compiled file. Also sees metadata."""
    global importing
    if event == "exec":
        path = getattr(args[0], "co_filename", "<")
        if path == importing:
            importing = ""
        elif not path.startswith("<"):
            caller = sys._getframe().f_back
            spec = caller.f_locals.get("mod_spec") if caller and caller.f_code.co_name == "_run_code" else None
            if spec and spec.has_location:
                note(spec.origin, spec.name)
            note(path, "")
    elif event == "cpython.run_file":
        note(args[0], "")
    elif event == "open" and args[1] and type(args[0]) is str and args[0].endswith(METADATA):  # os.open has no mode
        note_metadata(args[0])


def carried(program: "Any", env: "Mapping[Any, Any]") -> "dict[str, str] | None":
    """Returns a child's environment with the observers put back, or None if it is to stay as it is."""
    old = {fsdecode(name): fsdecode(value) for name, value in env.items()}
    interpreter = str(program).rpartition("/")[2].startswith(("python", "pypy", "node"))
    if not interpreter and old.keys().isdisjoint(("QUALIFY_LOADS", "PYTHONPATH", "NODE_OPTIONS")):
        return None
    new = {"QUALIFY_LOADS": LOG, "QUALIFY_OBSERVERS": FOLDER, **old}
    for name, ours, separator in [
        ("PYTHONPATH", FOLDER + "/python", ":"),
        ("NODE_OPTIONS", f'--require "{FOLDER}/observer.cjs"', " "),
    ]:
        if not old.get(name, "").startswith(ours):
            new[name] = ours + separator + old[name] if old.get(name) else ours
    return None if new == old else new


def carry_in_fork_exec(original: "Callable[..., int]") -> "Callable[..., int]":
    def fork_exec(*args: "Any") -> int:
        programs, pairs = args[1], args[5]
        env = environ if pairs is None else dict(pair.split(b"=", 1) for pair in pairs)
        if programs and (new := carried(fsdecode(programs[0]), env)):
            args = (*args[:5], [fsencode(name + "=" + value) for name, value in new.items()], *args[6:])
        return original(*args)

    return fork_exec


def carry_in_exec(original: "Callable[..., int]") -> "Callable[..., int]":
    def execute(path: "Any", argv: "Any", env: "Any", **options: "Any") -> int:
        return original(path, argv, carried(path, environ if env is None else env) or env, **options)

    return execute


def restore_user_site() -> None:
    """Undoes PYTHONUSERBASE, which only served to start this file. Children still inherit it."""
    ours = environ.pop("PYTHONUSERBASE")
    os.putenv("PYTHONUSERBASE", ours)
    sys.path[:] = [entry for entry in sys.path if not entry.startswith(ours)]
    had_run = site.ENABLE_USER_SITE and site.USER_SITE
    site.USER_BASE = site.USER_SITE = None
    if had_run:
        site.addusersitepackages(set(sys.path))


def start() -> None:
    vars(sys)["_qualify"] = True
    # Caches below a prefix aren't hidden from the check, and may be stale. Under -E only the variable is set.
    if sys.pycache_prefix or os.environ.get("PYTHONPYCACHEPREFIX"):
        sys.pycache_prefix = os.path.dirname(LOG) + "/pycache"
    if not sys.flags.optimize and os.access(os.path.dirname(LOG) + "/bytecode", os.R_OK):
        with open(FOLDER + "/bytecode.py", "rb") as file:
            exec(compile(file.read(), "<qualify>", "exec"), bytecode)  # noqa: S102
    if os.access(LOG + ".copy", os.R_OK):
        with open(FOLDER + "/editable.py", "rb") as file:
            exec(compile(file.read(), "<qualify>", "exec"), {})  # noqa: S102
    spec: Any
    for module in list(sys.modules.values()):
        if getattr(spec := getattr(module, "__spec__", None), "has_location", False):
            note(spec.origin, spec.name)
    vars(bootstrap)["_init_module_attrs"] = init_and_note
    sys.addaudithook(audit)

    forker = __import__("_posixsubprocess")
    vars(forker)["fork_exec"] = carry_in_fork_exec(forker.fork_exec)
    if "subprocess" in sys.modules:
        vars(sys.modules["subprocess"])["_fork_exec"] = forker.fork_exec
    for name in vars(os).keys() & {"execve", "posix_spawn", "posix_spawnp"}:
        vars(os)[name] = carry_in_exec(vars(os)[name])
    if environ.get("PYTHONUSERBASE") == FOLDER + "/user":
        restore_user_site()


start()
