"""Memory shared with a server on this host, and the side socket that hands it over."""

import ctypes
import errno
import mmap
import os
import socket
import sys
import weakref
from typing import TYPE_CHECKING

import numpy as np

from kiln.v1 import kiln_pb2 as pb

if TYPE_CHECKING:
    from kiln._link.workspace import Handle

# Linux's numbers. Many builds of Python leave out these names, and os.memfd_create too.
_MFD_CLOEXEC_AND_ALLOW_SEALING = 3
_F_ADD_SEALS = 1033
_F_SEAL_SHRINK_AND_GROW = 6

# Pinning a large region takes a while.
_SECONDS_TO_ANSWER = 120


class Block(mmap.mmap):
    """A mapped memfd whose size is sealed. It lasts as long as any array made over it."""

    descriptor: int
    address: int
    # Its name in the workspace that last took it.
    region: "Handle | None" = None

    @staticmethod
    def allocate(size: int) -> "Block":
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "shared memory needs Linux")
        import fcntl

        libc = ctypes.CDLL(None, use_errno=True)
        descriptor = libc.memfd_create(b"kiln-client", _MFD_CLOEXEC_AND_ALLOW_SEALING)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        try:
            os.ftruncate(descriptor, -(-size // mmap.PAGESIZE) * mmap.PAGESIZE)
            fcntl.fcntl(descriptor, _F_ADD_SEALS, _F_SEAL_SHRINK_AND_GROW)
            block = Block(descriptor, 0)
        except BaseException:
            os.close(descriptor)
            raise
        weakref.finalize(block, os.close, descriptor)
        block.descriptor = descriptor
        block.address = np.frombuffer(block, np.uint8).ctypes.data
        return block


class SideSocket:
    def __init__(self, name: str) -> None:
        self._address = f"\0kiln-{name}"

    def reachable(self) -> bool:
        if sys.platform != "linux":
            return False
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as side:
            side.setblocking(False)
            return side.connect_ex(self._address) in (0, errno.EAGAIN)

    def offer(self, workspace: str, block: Block) -> int | None:
        """Gives the region's handle, or None if the bytes must go another way."""
        request = pb.SideRequest(workspace=workspace).SerializeToString()
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as side:
                side.settimeout(_SECONDS_TO_ANSWER)
                side.connect(self._address)
                socket.send_fds(side, [request], [block.descriptor])
                response = pb.SideResponse.FromString(side.recv(1 << 16))
        except OSError:
            return None
        return response.region if response.HasField("region") else None
