"""Python on a copy of someone's files, inside bubblewrap. A judge's code is run in no other way.

The code gets no network, no environment and no file of the user's but those it is given. All that it writes is in
memory and goes with it.
"""

import functools
import io
import json
import os
import secrets
import shutil
import site
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

SECONDS = 30
MEMORY_BYTES = 2_000_000_000  # for each process
PROCESSES = 8  # threads count too
DISK_BYTES = 600_000_000
_SYSTEM = ("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/alternatives")
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# Runs inside, before the judge's code. The kernel does not limit root's processes, so root becomes a random user.
_START = """
import json, os, resource, sys, tarfile
user, limits = json.loads(sys.argv[1])
if user:
    os.setgroups([]); os.setgid(user); os.setuid(user)
for name, limit in limits.items():
    hard = resource.getrlimit(getattr(resource, name))[1]
    resource.setrlimit(getattr(resource, name), (limit if hard < 0 else min(limit, hard),) * 2)
with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as given:
    for member in given:
        os.makedirs(os.path.dirname(path := "/" + member.name), exist_ok=True)
        with open(path, "wb") as file:
            file.write(given.extractfile(member).read())
os.close(0); os.set_inheritable(os.open("/dev/null", os.O_RDONLY), True)
# The work's own modules come last, so that none can stand in for a library that checks it.
start = "import sys; sys.path.append('/work'); exec(compile(open(name := '/tmp/check.py').read(), name, 'exec'))"
os.execv(sys.executable, ["python", "-P", "-c", start])
"""


@functools.cache
def why_unavailable() -> str | None:
    """Say why code cannot be run here, if it cannot. Many containers have bubblewrap and forbid its namespaces."""
    if not shutil.which("bwrap"):
        return "bubblewrap (bwrap), the Linux sandbox, is not installed"
    if "--size" not in _options():
        return "this bubblewrap is too old to limit a folder's size: it takes one that has --size"
    said = run("print(6 * 7)", {}, 500)
    if said == "42\n":
        return None
    problem = f"bubblewrap does not work here ({' '.join(said.split())})"
    if _APPARMOR.is_file() and _APPARMOR.read_text(encoding="ascii").strip() == "1":
        return (
            f"{problem}. AppArmor forbids its namespaces, as on Ubuntu 24.04: give bwrap a profile that allows userns"
        )
    return problem


@functools.cache
def _options() -> list[str]:
    usage = subprocess.run(["bwrap", "--help"], capture_output=True, text=True, check=False)
    return usage.stdout.split()


def run(code: str, files: Mapping[str, Path], longest: int) -> str:
    """Return what the code prints in a folder with these files, up to `longest` bytes, and how it ended if badly."""
    with tempfile.TemporaryFile() as given:  # it has no name, so not even a kill leaves a copy behind
        with tarfile.open(fileobj=given, mode="w", dereference=True) as archive:
            script = tarfile.TarInfo("tmp/check.py")
            script.size = len(source := code.encode(errors="replace"))
            archive.addfile(script, io.BytesIO(source))
            for name, path in files.items():
                archive.add(path, f"work/{name}")
        given.seek(0)
        with subprocess.Popen(_command(), stdin=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={}) as box:
            late = threading.Event()

            def stop() -> None:
                late.set()
                box.kill()  # and with it all that it started

            (timer := threading.Timer(SECONDS, stop)).start()
            try:
                printed = box.stdout.read(longest + 1) if box.stdout else b""
                if len(printed) <= longest:
                    box.wait()
            finally:
                timer.cancel()
                box.kill()
    text = printed[:longest].decode(errors="replace")
    if late.is_set():
        return f"{text}\n[Stopped after {SECONDS} seconds.]"
    if len(printed) > longest:
        return f"{text}\n[Stopped for printing more than {longest:,} bytes.]"
    return f"{text}\n[Exit status {box.returncode}.]" if box.returncode else text


def _command() -> list[str]:
    """Python is mounted under a name of our own, since a traceback would otherwise tell the user's."""
    base = Path(sys.base_prefix)
    root = os.geteuid() == 0
    packages = {f"/opt/packages/{number}": path for number, path in enumerate(site.getsitepackages())}
    mounts: dict[str, str | Path] = {
        **{path: path for path in _SYSTEM},
        "/opt/python/lib": base / "lib",
        "/opt/python/lib64": base / "lib64",
        **dict.fromkeys(("/opt/python/bin/python", "/opt/python/bin/python3"), Path(sys.executable).resolve()),
        **packages,
    }
    variables = {
        "PATH": "/opt/python/bin:/usr/bin:/bin",
        "HOME": "/tmp",
        "PYTHONHOME": "/opt/python",
        "PYTHONPATH": ":".join(packages),
        "LD_LIBRARY_PATH": "/opt/python/lib",
        **dict.fromkeys(("PYTHONUTF8", "PYTHONUNBUFFERED", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    }
    limits = {
        "RLIMIT_AS": MEMORY_BYTES,
        "RLIMIT_NPROC": PROCESSES,
        "RLIMIT_FSIZE": DISK_BYTES,
        "RLIMIT_NOFILE": 64,
        "RLIMIT_CORE": 0,
    }

    command = [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    command += ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    command += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"] if root else ["--unshare-user"]
    if not root and "--disable-userns" in _options():  # it needs --unshare-user
        command.append("--disable-userns")
    for folder in sorted({parent for inside in mounts for parent in Path(inside).parents[:-1]}):
        command += ["--perms", "0755", "--dir", str(folder)]
    for inside, outside in mounts.items():
        command += ["--ro-bind-try", str(outside), inside]
    command += ["--dev", "/dev"]
    for writable in ("/work", "/tmp", "/dev/shm"):
        command += ["--perms", "0777", "--size", str(DISK_BYTES), "--tmpfs", writable]
    command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/work", "--hostname", "sandbox"]
    for name, value in variables.items():
        command += ["--setenv", name, value]
    user = 2**30 + secrets.randbelow(2**29) if root else 0
    return [*command, "/opt/python/bin/python", "-S", "-c", _START, json.dumps([user, limits])]
