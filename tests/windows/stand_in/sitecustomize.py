"""With this folder on PYTHONPATH, a Python process lacks what Windows lacks, and fails where Windows would.

It is a stand-in. It knows of modules, functions, encodings, line ends and open files, and not of paths or consoles.
"""

import errno
import fcntl
import os
import select
import signal
import socket
import sys
import warnings
from importlib import import_module
from pathlib import Path

MISSING_MODULES = "fcntl uvloop resource pwd grp termios tty pty syslog readline curses"
MISSING = {
    os: "fchmod fchown chown fork forkpty getuid geteuid getgid getegid killpg setsid getpgid mkfifo pread pwrite "
    "fdatasync sync statvfs fstatvfs uname nice lockf sendfile sched_getaffinity getloadavg "
    "O_DIRECTORY O_NOFOLLOW O_CLOEXEC O_NONBLOCK O_SYNC O_DSYNC",
    select: "poll epoll",
    signal: "alarm setitimer pause SIGALRM SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 SIGUSR2",
    socket: "AF_UNIX",
}


def is_ours():
    """Whether the caller is this project's code. The standard library has branches of its own for Windows."""
    caller = sys._getframe(1).f_back
    return caller and caller.f_globals.get("__name__", "").split(".")[0] in ("api", "ledger", "projections", "sheets")


def hide(module, names):
    hidden = {name: vars(module).pop(name) for name in names.split() if name in vars(module)}

    def find(name):
        if name not in hidden or is_ours():
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return hidden[name]

    module.__getattr__ = find


def is_open(path):
    real = os.path.realpath(path)
    return any(os.path.realpath(link) == real for link in Path("/proc/self/fd").iterdir())


def refuse_as_windows_does(event, arguments):
    if event == "open" and isinstance(arguments[0], str | Path) and is_ours() and Path(arguments[0]).is_dir():
        raise PermissionError(errno.EACCES, "a folder cannot be opened", arguments[0])
    if event in ("os.rename", "os.remove"):
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if isinstance(path, str | Path) and is_open(path):
                raise PermissionError(errno.EACCES, "the file is in use", path)


def fsync(descriptor, flush=os.fsync, control=fcntl.fcntl, flags=fcntl.F_GETFL):
    if control(descriptor, flags) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "a file that is open only for reading cannot be flushed")
    flush(descriptor)


def become_windows():
    # These ask which system they are on and have a branch for Windows, so they load before anything is taken away.
    for name in ("subprocess", "tempfile", "click._termui_impl"):
        import_module(name)
    sys.modules.update(dict.fromkeys(MISSING_MODULES.split()))
    for module, names in MISSING.items():
        hide(module, names)
    os.fsync = fsync
    sys.addaudithook(refuse_as_windows_does)
    sys.stdout.reconfigure(encoding="cp1252", errors="strict", newline="\r\n")
    warnings.filterwarnings("error", category=EncodingWarning, module=r"(api|ledger|projections|sheets)\b")


become_windows()
