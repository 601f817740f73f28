"""Lets other users reach the checkout, without changing anything outside the tests."""

import ctypes
import os
import stat
import subprocess

CLONE_NEWNS = 0x20000


def mount(*arguments, **options):
    subprocess.run(["mount", *map(str, arguments)], check=True, **options)


def cover(folder):
    """Puts a folder that anyone may enter in its place, with the same entries."""
    descriptor = os.open(folder, os.O_RDONLY)
    hidden = f"/proc/self/fd/{descriptor}"
    mount("-t", "tmpfs", "-o", "mode=755", "none", folder)
    for entry in os.scandir(hidden):
        place = folder / entry.name
        if entry.is_symlink():
            place.symlink_to(os.readlink(entry))
        else:
            place.mkdir() if entry.is_dir() else place.touch()
            mount("--no-canonicalize", "--rbind", entry.path, place, pass_fds=[descriptor])
    os.close(descriptor)


def open_the_way_to(checkout):
    """A checkout under /root, for one, is closed to them. This takes a mount namespace."""
    way = [*reversed(checkout.parents), checkout]
    closed = [folder for folder in way if not folder.stat().st_mode & stat.S_IXOTH]
    if closed and ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0:
        start = os.getcwd()
        mount("--make-rprivate", "/")
        for folder in closed:
            cover(folder)
        os.chdir(start)
