"""A copy-on-write view of the file system, for this process and all that it starts.

The process gets a mount namespace, and a new root in which each folder is an overlay on the real one. Whatever it then
writes, renames or deletes changes only the overlay's upper layer. Nothing has to be undone, so it does not matter how
the process ends.

Linux gives an ordinary user no overlay on a folder with a mount below it. Such a folder is made anew, and each of its
entries is mirrored in turn. What can have no overlay is mounted read-only.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
import re
import shutil
import stat
from typing import Any, Callable, Iterable, Iterator, Sequence

KERNEL_FOLDERS = ("/dev", "/proc", "/sys")
_SHARED_MEMORY = "/dev/shm"
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_LOCKED_FLAGS = 0x2 | 0x4 | 0x8  # nosuid, nodev and noexec, which a remount must repeat


class PrivateView:
    def __init__(self, folder: str, likely: Iterable[str]) -> None:
        """`folder` is for the view's own files. `likely` are paths at which the process may well write."""
        self._folder, self._working = os.path.realpath(folder), os.getcwd()
        self._root = os.path.join(self._folder, "root")
        self._likely = {above for path in likely for above in _folders_down_to(os.path.realpath(path))}
        self._layers = {"/": self._root}  # for a folder of the view, where its changes are
        self._mirrored: dict[str, int] = {}  # the files that the new root starts with, and when each was made
        self._mounts: list[str] = []
        self._overlay_options = ""

    def enter(self, shared: Sequence[str]) -> None:
        """Only the `shared` folders stay real, and one must hold the view's own. Raise OSError if Linux refuses."""
        self._unshare()
        _mount("none", "/", _RECURSIVE | _PRIVATE)
        with open("/proc/self/mountinfo", "rb") as table:
            self._mounts = [_unescaped(line.split()[4]) for line in table]
        os.makedirs(self._root)
        self._mirror_entries("/")
        if os.path.isdir(_SHARED_MEMORY) and not os.path.islink(_SHARED_MEMORY):
            self._mirror_folder(_SHARED_MEMORY)
        for path in map(os.path.realpath, shared):
            _mount(path, self._root + path, _BIND)
        os.chroot(self._root)
        os.chdir(self._working)
        os.rename, os.replace = _across_overlays(os.rename), _across_overlays(os.replace)

    def written(self) -> Iterator[str]:
        """Yield each file that has been made or changed in the view."""
        for top, layer in self._layers.items():
            for folder, _, names in os.walk(layer):
                for name in names:
                    stored = os.path.join(folder, name)
                    path = os.path.join(top, os.path.relpath(stored, layer))
                    if os.path.isfile(path) and self._mirrored.get(path) != os.lstat(stored).st_ctime_ns:
                        yield path

    def _unshare(self) -> None:
        """Root needs no user namespace, and would lose its rights over others' files in one."""
        user, group = os.geteuid(), os.getegid()
        with contextlib.suppress(PermissionError):
            _call("unshare", _NEW_MOUNTS)
            with open("/proc/self/uid_map") as stream:
                is_nested = stream.read().split()[2] != str(2**32 - 1)
            self._overlay_options = ",userxattr" if is_nested else ""
            return
        _call("unshare", _NEW_USERS | _NEW_MOUNTS)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as stream:
                stream.write(text)
        self._overlay_options = ",userxattr"

    def _mirror_entries(self, folder: str) -> None:
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            try:
                self._mirror(path)
            except OSError:  # an entry that cannot be mirrored is out of the process's reach, which harms nothing
                if is_within(self._working, path) or is_within(self._folder, path) or path in KERNEL_FOLDERS:
                    raise

    def _mirror(self, path: str) -> None:
        mirror, mode = self._root + path, os.lstat(path).st_mode
        if stat.S_ISDIR(mode):
            os.mkdir(mirror)
            if path in KERNEL_FOLDERS:
                _mount(path, mirror, _BIND | _RECURSIVE)
            elif any(mount != path and is_within(mount, path) for mount in self._mounts):
                self._mirror_entries(path)
            else:
                self._mirror_folder(path)
            return
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(path), mirror)
        elif stat.S_ISREG(mode) and is_within(path, self._working) and self._working != "/":
            shutil.copy2(path, mirror)
        else:
            open(mirror, "x").close()
        self._mirrored[path] = os.lstat(mirror).st_ctime_ns
        if not stat.S_ISLNK(mode) and not os.path.getsize(mirror):
            _mount_read_only(path, mirror)

    def _mirror_folder(self, path: str) -> None:
        upper, work = (os.path.join(self._folder, f"{name}{len(self._layers)}") for name in ("upper", "work"))
        os.makedirs(work, exist_ok=True)
        # In a user namespace Linux cannot copy up a folder that is someone else's, such as /var/tmp.
        for folder in [path, *(folder for folder in self._likely if is_within(folder, path))]:
            os.makedirs(upper + folder[len(path) :], exist_ok=True)
        layers = ",".join(
            name + "=" + re.sub(r"([\\,:])", r"\\\1", folder)
            for name, folder in (("lowerdir", path), ("upperdir", upper), ("workdir", work))
        )
        try:
            _mount("overlay", self._root + path, 0, "overlay", layers + self._overlay_options)
        except OSError:
            shutil.rmtree(upper)
            if is_within(self._working, path):
                raise
            _mount_read_only(path, self._root + path)
            return
        self._layers[path] = upper
        os.chmod(os.path.join(work, "work"), 0o700)  # Linux makes it with no rights, and it has to be removed later


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _folders_down_to(path: str) -> Iterator[str]:
    while path != "/":
        if os.path.isdir(path):
            yield path
        path = os.path.dirname(path)


def _across_overlays(rename: Callable[..., None]) -> Any:
    """Linux renames nothing from one overlay to another, and no folder of a lower layer. Those are moved by copying."""

    @functools.wraps(rename)
    def renamed(src: Any, dst: Any, **folders: Any) -> None:
        try:
            rename(src, dst, **folders)
        except OSError as error:
            if error.errno != errno.EXDEV or folders:
                raise
            if os.path.isdir(src) and not os.path.islink(src):
                with contextlib.suppress(FileNotFoundError):
                    os.rmdir(dst)
                shutil.copytree(src, dst, symlinks=True)
                shutil.rmtree(src)
            else:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(dst)
                shutil.copy2(src, dst, follow_symlinks=False)
                os.unlink(src)

    return renamed


def _mount_read_only(path: str, mirror: str) -> None:
    _mount(path, mirror, _BIND)
    try:
        _mount("none", mirror, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(mirror).f_flag & _LOCKED_FLAGS)
    except OSError:
        if _libc().umount(os.fsencode(mirror)):
            raise RuntimeError(f"{path} could not be made read-only") from None
        raise


def _mount(source: str, target: str, flags: int, kind: str = "", options: str = "") -> None:
    _call("mount", *map(os.fsencode, (source, target, kind)), ctypes.c_ulong(flags), os.fsencode(options) or None)


def _call(function: str, *arguments: Any) -> None:
    if getattr(_libc(), function)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _unescaped(path: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), path))
