"""Connecting to a server, and all that can be asked of it."""

import contextlib
import operator
import os
import secrets
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln._arrays.adopt import adopt
from kiln._arrays.libraries import numpy_dtype
from kiln._call import Call
from kiln._errors import (
    CompileError,
    DeadlineExceededError,
    InvalidArgumentError,
    ResourceExhaustedError,
)
from kiln._link.channel import Channel
from kiln._link.keeper import Keeper
from kiln._link.private_server import PrivateServer
from kiln._link.shared_memory import Block
from kiln._ops import Ops, find_op
from kiln._results import (
    BenchResult,
    CacheStats,
    CompileResult,
    Device,
    Removed,
    RunResult,
    ServerInfo,
    decode,
)
from kiln._session import Session, check_seconds
from kiln._signature import RUN_OPTIONS, Signature
from kiln._source import Source, encode_source
from kiln._spec import Layout, ShapeLike, Spec, dtype_of, shape_of
from kiln._tensor import Tensor
from kiln.v1 import kiln_pb2 as pb

Op = str | Callable[..., Any]

_PLAN_OPTIONS = ("extra_outputs", "config", "timeout")


def _unsigned(name: str, value: Any, bits: int = 64) -> int:
    with contextlib.suppress(TypeError):
        if 0 <= (number := operator.index(value)) < 2**bits:
            return number
    raise InvalidArgumentError(
        f"{name} is {value!r}; expected an integer from 0 to 2^{bits} - 1", subject=name
    )


def connect(
    address: str | None = None,
    *,
    device: str | None = None,
    require_gpu: bool = False,
    cache_dir: str | os.PathLike[str] | None = None,
    lease: float | None = None,
    timeout: float | None = None,
    connect_timeout: float = 5.0,
    shared_memory: bool = True,
) -> "Connection":
    """Connects to a server, and opens a workspace on it.

    Args:
        address: "HOST:PORT" or "unix:PATH". By default KILN_SERVER; without that, a private server
            is started, which ends with the connection.
        device: "cuda:N", or "cpu" for the emulator. By default KILN_DEVICE, or the server's choice.
        require_gpu: Fail rather than use the emulator.
        cache_dir: Where a private server keeps compiled kernels.
        lease: The seconds that resident tensors outlast a dropped connection. The server has a
            default and a cap.
        timeout: The most seconds that a call may take, unless it gives its own.
        connect_timeout: The most seconds to wait for the server to answer at all.
        shared_memory: False sends every byte through gRPC, as to a server on another host.
    """
    check_seconds("lease", lease)
    check_seconds("timeout", timeout)
    check_seconds("connect_timeout", connect_timeout)
    address = address or os.environ.get("KILN_SERVER")
    device = str(device or os.environ.get("KILN_DEVICE", ""))
    with contextlib.ExitStack() as undo:
        server = None
        if not address:
            flags = ["--device", device] if device else []
            server = PrivateServer(flags + (["--cache-dir", str(cache_dir)] if cache_dir else []))
            undo.callback(server.close)
            address = server.address
        channel = Channel(str(address), connect_timeout)
        undo.callback(channel.close)
        try:
            ops = channel.call("ListOps", pb.ListOpsRequest(), pb.ListOpsResponse, connect_timeout)
        except DeadlineExceededError:
            raise channel.no_answer(f"nothing in {connect_timeout} s") from None
        wanted = pb.OpenWorkspace(device=device, require_gpu=require_gpu, lease_seconds=lease)
        session = Session(Keeper(channel, server, wanted, shared_memory), timeout)
        undo.pop_all()
    return Connection(session, ops.ops)


class Connection:
    """A server and a workspace on it, from `kiln.connect`. Any number of threads may share one.

    Attributes:
        ops: The server's ops as functions, such as `ops.erfinv(x)`.
    """

    def __init__(self, session: Session, descriptions: Iterable[pb.OpDescription]) -> None:
        self._session = session
        self._signatures = {op.name: Signature(op) for op in descriptions}
        self.ops = Ops(session, self._signatures)

    @property
    def address(self) -> str:
        """The server's address, which other clients may connect to."""
        return self._session.keeper.channel.address

    @property
    def device(self) -> Device:
        """Where calls run and resident tensors are."""
        return decode(Device, self._session.keeper.workspace().facts.device)

    def close(self) -> None:
        """Frees the workspace and stops a private server. Doing so twice is harmless."""
        self._session.keeper.close()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "" if self._session.keeper.usable else ", closed"
        return f"<kiln.Connection to {self.address}{state}>"

    def _call(self, op: Op, args: Any, kwargs: Any, options: Iterable[str]) -> Call:
        signature = find_op(self._signatures, op)
        return Call(self._session, signature, *signature.bind(args, kwargs, options))

    def run(self, op: Op, /, *args: Any, **kwargs: Any) -> RunResult:
        """Runs an op with the arguments of `ops.NAME`, giving outputs by name and a report."""
        outputs, report = self._call(op, args, kwargs, RUN_OPTIONS).run()
        return decode(RunResult, report, outputs=outputs)

    def bench(
        self, op: Op, /, *args: Any, samples: int = 0, warm_l2: bool = False, **kwargs: Any
    ) -> BenchResult:
        """Times an op's kernels, alone on the device.

        Args:
            samples: How many runs to time. 0 lets the server choose.
            warm_l2: Do not flush the L2 cache between runs.
            kwargs: The op's arguments, `extra_outputs`, `config` and `timeout`.
        """
        settings = pb.BenchRequest(samples=_unsigned("samples", samples, 32), warm_l2=warm_l2)
        response = self._call(op, args, kwargs, _PLAN_OPTIONS).bench(settings)
        return decode(BenchResult, response, response.report)

    def plan(self, op: Op, /, *args: Any, **kwargs: Any) -> dict[str, Spec]:
        """Checks a call without running it, and describes its outputs. An input may be a Spec."""
        planned = self._call(op, args, kwargs, _PLAN_OPTIONS).plan()
        return {name: Spec(layout.shape, layout.dtype.name) for name, layout in planned.items()}

    def compile(
        self,
        program: Source | Op,
        /,
        *args: Any,
        arch: str | None = None,
        timeout: float | None = None,
        **kwargs: Any,
    ) -> CompileResult:
        """Compiles a Source, or what a call of an op would run, whose inputs may then be Specs.

        Args:
            arch: The target, such as "sm_90". By default the server's GPU, or sm_90 without one.
        """
        request = pb.CompileRequest(arch=arch, want_source=True, want_ptx=True, want_cubin=True)
        if isinstance(program, str) and not program.isidentifier():
            raise InvalidArgumentError("a string names an op; wrap CUDA source in kiln.Source()")
        if not isinstance(program, Source):
            request.call.CopyFrom(self._call(program, args, kwargs, _PLAN_OPTIONS).outline)
        elif args or kwargs:
            raise InvalidArgumentError("a Source takes no arguments; give its defines to Source()")
        else:
            request.source.CopyFrom(encode_source(program))
        response = self._session.call("Compile", request, pb.CompileResponse, timeout)
        if not response.ok:
            raise CompileError(response.error_log)
        return decode(CompileResult, response)

    def upload(self, array: Any, *, timeout: float | None = None) -> Tensor:
        """Copies an array to the device, where it stays until it is freed."""
        self._session.keeper.check()
        source = adopt("array", array)
        source.library.synchronise()
        handle = self._session.perform(lambda move: move.keep(move.upload(source)), timeout)
        return Tensor(self._session, handle, source.layout)

    def zeros(self, shape: ShapeLike, dtype: Any = "float32") -> Tensor:
        """Makes a resident tensor of zeros."""
        return self._generate(shape, dtype, None)

    def ones(self, shape: ShapeLike, dtype: Any = "float32") -> Tensor:
        """Makes a resident tensor of ones."""
        return self._generate(shape, dtype, pb.Generator(kind=pb.Generator.ONES))

    def rand(
        self,
        shape: ShapeLike,
        dtype: Any = "float32",
        *,
        low: float = 0.0,
        high: float = 1.0,
        seed: int | None = None,
    ) -> Tensor:
        """Makes a resident tensor uniform in [low, high). A seed gives the same bits anywhere."""
        return self._draw(shape, dtype, seed, kind=pb.Generator.RAND, low=low, high=high)

    def randn(self, shape: ShapeLike, dtype: Any = "float32", *, seed: int | None = None) -> Tensor:
        """Makes a resident tensor from the standard normal distribution."""
        return self._draw(shape, dtype, seed, kind=pb.Generator.RANDN)

    def randint(
        self,
        shape: ShapeLike,
        dtype: Any = "int64",
        *,
        low: int = 0,
        high: int,
        seed: int | None = None,
    ) -> Tensor:
        """Makes a resident tensor of integers uniform in [low, high)."""
        return self._draw(shape, dtype, seed, kind=pb.Generator.RANDINT, low=low, high=high)

    def _draw(self, shape: ShapeLike, dtype: Any, seed: int | None, **recipe: Any) -> Tensor:
        seed = secrets.randbits(64) if seed is None else _unsigned("seed", seed)
        return self._generate(shape, dtype, pb.Generator(seed=seed, **recipe))

    def _generate(self, shape: ShapeLike, dtype: Any, generator: pb.Generator | None) -> Tensor:
        layout = Layout(shape_of(shape), dtype_of(dtype))
        tensor = layout.describe(pb.Tensor(generator=generator))
        handle = self._session.perform(lambda move: move.keep(move.create(tensor)), None)
        return Tensor(self._session, handle, layout)

    def shared_empty(self, shape: ShapeLike, dtype: Any = "float32") -> NDArray[Any]:
        """Makes a NumPy array in memory that the server reads and writes directly.

        As an input or as `out`, the array and its contiguous views are never copied in this
        process. With a server on another host it is an ordinary array.
        """
        layout = Layout(shape_of(shape), dtype_of(dtype))
        workspace = self._session.keeper.workspace()
        if not workspace.side or not layout.nbytes:
            return np.empty(layout.shape, numpy_dtype(layout.dtype))
        try:
            block = Block.allocate(layout.nbytes)
        except (OSError, OverflowError) as error:
            raise ResourceExhaustedError(
                f"cannot get shared memory for {layout}: {error}"
            ) from None
        # Pinning it takes a while, which is better spent here than in the first call.
        workspace.region_of(block)
        self._session.blocks[block.address] = block
        array: NDArray[Any] = np.ndarray(layout.shape, numpy_dtype(layout.dtype), block)
        return array

    def info(self) -> ServerInfo:
        """The server's version, devices, compiler and limits."""
        request, response = pb.GetServerInfoRequest(), pb.GetServerInfoResponse
        return decode(ServerInfo, self._session.call("GetServerInfo", request, response))

    def cache_stats(self) -> CacheStats:
        """What the cache of compiled kernels holds, and how it has been used."""
        request, response = pb.GetCacheStatsRequest(), pb.GetCacheStatsResponse
        return decode(CacheStats, self._session.call("GetCacheStats", request, response))

    def prune_cache(self, *, max_bytes: int | None = None, max_age: float | None = None) -> Removed:
        """Trims the disk cache to `max_bytes`, and removes what is unused for `max_age` seconds."""
        size = None if max_bytes is None else _unsigned("max_bytes", max_bytes)
        request = pb.PruneCacheRequest(max_bytes=size, max_age_seconds=max_age)
        return decode(Removed, self._session.call("PruneCache", request, pb.PruneCacheResponse))

    def clear_cache(self) -> Removed:
        """Removes every compiled kernel from the server's memory and disk."""
        request, response = pb.ClearCacheRequest(), pb.ClearCacheResponse
        return decode(Removed, self._session.call("ClearCache", request, response))
