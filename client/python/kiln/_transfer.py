"""Moves bytes between the caller's arrays and a workspace, by the shortest way that is open."""

import weakref

from kiln._arrays.array import Array, Piece
from kiln._arrays.cuda import CudaArray
from kiln._arrays.dlpack import FetchedArray
from kiln._errors import Error
from kiln._link.exchange import STAGING_BYTES, Exchange
from kiln._link.shared_memory import Block
from kiln._link.stream import Reply
from kiln._link.workspace import Handle
from kiln.v1 import kiln_pb2 as pb

_CHUNK_BYTES = 1 << 20
# Enough in flight to fill a fast link with a long round trip.
_CHUNKS_AHEAD = 8
_STAGING_SLOTS = 4
_SLOT_BYTES = STAGING_BYTES // _STAGING_SLOTS
# Below this, a message is quicker than shared memory.
_SMALL_BYTES = 64 << 10


def _resident(handle: Handle, offset: int = 0) -> pb.Place:
    return pb.Place(resident=pb.ResidentPlace(handle=handle.id, offset=offset))


def _copy(target: pb.Place, source: pb.Place, nbytes: int) -> pb.WorkspaceRequest:
    return pb.WorkspaceRequest(copy=pb.CopyBytes(target=target, source=source, bytes=nbytes))


def _slot(region: int, number: int) -> pb.Place:
    offset = number % _STAGING_SLOTS * _SLOT_BYTES
    return pb.Place(shared_memory=pb.SharedMemory(region=region, offset=offset))


def set_storage(tensor: pb.Tensor, place: pb.Place) -> None:
    if place.HasField("cuda_ipc"):
        tensor.cuda_ipc.CopyFrom(place.cuda_ipc)
    else:
        tensor.shared_memory.CopyFrom(place.shared_memory)


class Transfer:
    def __init__(
        self,
        exchange: Exchange,
        blocks: "weakref.WeakValueDictionary[int, Block]",
        ipc_refusal: str,
    ) -> None:
        self.exchange = exchange
        # Why a CUDA array went through the host, if one did.
        self.host_copy_cause = ""
        workspace = exchange.workspace
        # Half is left for the rest of the message.
        self.chunk_bytes = min(_CHUNK_BYTES, workspace.facts.max_message_bytes // 16 * 8)
        # The most that one tensor should take in a call's own message.
        self.inline_bytes = min(self.chunk_bytes, _SMALL_BYTES if workspace.side else _CHUNK_BYTES)
        self._blocks = blocks
        self._ipc_refusal = ipc_refusal

    def place_of(self, array: Array) -> pb.Place | None:
        """Where the server can reach an array as it lies, if it can."""
        if not array.nbytes:
            return None
        if isinstance(array, CudaArray):
            return self._gpu_place(array)
        if isinstance(array, FetchedArray):
            self.host_copy_cause = "an array that came by DLPack is not contiguous"
        if not self._blocks or (address := array.address()) is None:
            return None
        for reference in self._blocks.valuerefs():
            block = reference()
            if block and 0 <= (offset := address - block.address) <= len(block) - array.nbytes:
                if (region := self.exchange.workspace.region_of(block)) is None:
                    break
                return pb.Place(shared_memory=pb.SharedMemory(region=region, offset=offset))
        return None

    def _gpu_place(self, array: CudaArray) -> pb.Place | None:
        device = self.exchange.workspace.facts.device
        if self._ipc_refusal:
            cause = self._ipc_refusal
        elif device.emulated:
            cause = "the server is using the emulator"
        # Handing over shared memory is also how a workspace shows that it is on the server's host.
        elif not self.exchange.staging():
            cause = "the server is on another host, or shared memory is off"
        elif device.uuid != array.gpu.uuid:
            cause = f"they are on another GPU than the server's {device.id}"
        elif array.pointer % array.layout.dtype.carrier.itemsize:
            cause = "an array is not aligned to its element size"
        else:
            try:
                handle, offset = array.gpu.export(array.pointer)
            except Error as error:
                cause = (
                    "CUDA IPC cannot share this memory, as with PyTorch's expandable_segments, "
                    f"cudaMallocAsync or managed memory ({error})"
                )
            else:
                ipc = pb.CudaIpc(handle=handle, offset=offset, device_uuid=device.uuid)
                return pb.Place(cuda_ipc=ipc)
        self.host_copy_cause = cause
        return None

    def create(self, tensor: pb.Tensor, in_use: object = None) -> Handle:
        """Makes a resident tensor that ends with the call, unless it is passed to `keep`."""
        answer = self.exchange.ask(pb.WorkspaceRequest(create=tensor), in_use)
        handle = answer.handles[answer.response.tensor.handle]
        self.exchange.temporaries.append(handle)
        return handle

    def keep(self, handle: Handle) -> Handle:
        self.exchange.temporaries.remove(handle)
        return handle

    def upload(self, array: Array) -> Handle:
        tensor = array.layout.describe(pb.Tensor())
        if place := self.place_of(array):
            set_storage(tensor, place)
        elif 0 < array.nbytes <= self.inline_bytes:
            tensor.data = array.whole().read().tobytes()
        handle = self.create(tensor, array)
        if array.nbytes and not tensor.HasField("storage"):
            self._write(array, handle)
        return handle

    def _write(self, array: Array, handle: Handle) -> None:
        exchange = self.exchange

        def send(item: tuple[int, Piece]) -> Reply:
            number, piece = item
            if staged and (staging := exchange.staging()):
                slot = _slot(staging.region, number)
                piece.read_into(staging.block, slot.shared_memory.offset)
                request = _copy(_resident(handle, piece.offset), slot, piece.nbytes)
                return exchange.stream.send(request)
            write = pb.WriteChunk(handle=handle.id, offset=piece.offset)
            return exchange.stream.send(pb.WorkspaceRequest(write=write), chunk=piece.read())

        staged, size, window = self._pace(array)
        for _ in exchange.pipeline(enumerate(array.pieces(size)), send, window):
            pass

    def download(self, handle: Handle, array: Array) -> None:
        exchange = self.exchange
        if place := self.place_of(array):
            exchange.ask(_copy(place, _resident(handle), array.nbytes), array)
            return
        if not array.nbytes:
            return
        slots: dict[int, Block] = {}

        def send(item: tuple[int, Piece]) -> Reply:
            number, piece = item
            if staged and (staging := exchange.staging()):
                slots[number] = staging.block
                source = _resident(handle, piece.offset)
                request = _copy(_slot(staging.region, number), source, piece.nbytes)
                return exchange.stream.send(request)
            read = pb.ReadChunk(handle=handle.id, offset=piece.offset, bytes=piece.nbytes)
            return exchange.stream.send(pb.WorkspaceRequest(read=read))

        staged, size, window = self._pace(array)
        pieces = enumerate(array.pieces(size))
        for (number, piece), response in exchange.pipeline(pieces, send, window):
            if response.HasField("chunk"):
                piece.write_from(response.chunk, 0)
            else:
                piece.write_from(slots.pop(number), number % _STAGING_SLOTS * _SLOT_BYTES)

    def copy(self, target: Handle, source: Handle, nbytes: int) -> None:
        self.exchange.ask(_copy(_resident(target), _resident(source), nbytes))

    def _pace(self, array: Array) -> tuple[bool, int, int]:
        """Whether to go through shared memory, the size of a piece, and how many to send ahead."""
        if array.nbytes > self.inline_bytes and self.exchange.staging():
            return True, _SLOT_BYTES, _STAGING_SLOTS
        return False, self.chunk_bytes, _CHUNKS_AHEAD
