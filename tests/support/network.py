"""Moves the test process into a network namespace that holds only loopback, because OpenClaw calls out."""

import ctypes
import fcntl
import os
import random
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP_LOOPBACK_RUNNING = 0x8914, 0x49

# Below the ports that the kernel gives out, so that no connection takes one before its test has bound it.
_PORTS = iter(random.sample(range(13_000, 18_000), 5_000))


def fence():
    """Return whether this process, and all that it starts, now reaches loopback alone."""
    if sys.platform != "linux":
        return False
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(CLONE_NEWNET | (CLONE_NEWUSER if uid else 0)) != 0:
        return [name for _, name in socket.if_nameindex()] == ["lo"]
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP_LOOPBACK_RUNNING))
    return True


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("", port))  # free on every address; nothing listens
            return port
    raise AssertionError("No port is left.")
