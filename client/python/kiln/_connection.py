"""Connecting to a server, and all that can be asked of it."""

import contextlib
import math
import os
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln._arrays.adopt import adopt
from kiln._arrays.libraries import numpy_dtype
from kiln._call import Call
from kiln._errors import (
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    ResourceExhaustedError,
    warn,
)
from kiln._expectation import EXPECT_OPTIONS
from kiln._jobs.encoding import flag
from kiln._jobs.inline_source import inline_source
from kiln._jobs.job import Job
from kiln._jobs.module import Module
from kiln._jobs.signature import JobSignature
from kiln._launch.exported import write_export
from kiln._launch.module import InProcessModule
from kiln._launch.native import check
from kiln._launch.prepared import Prepared
from kiln._link.channel import Channel
from kiln._link.credentials import Access, FilePath
from kiln._link.failures import no_answer
from kiln._link.keeper import Keeper
from kiln._link.private_server import PrivateServer
from kiln._link.retries import Retries, RetryPolicy, retries_allowed
from kiln._link.shared_memory import Block
from kiln._ops import Ops, find_op
from kiln._reporting import judged
from kiln._results import (
    BenchResult,
    CacheStats,
    CompileResult,
    Device,
    Removed,
    RunResult,
    ServerInfo,
    SharedTier,
    decode,
)
from kiln._session import Session, check_seconds
from kiln._signature import RUN_OPTIONS, TUNE_SETTINGS, Signature
from kiln._source import Source, SourceLike, compile_on, encode_source, strings, table
from kiln._spec import Layout, ShapeLike, Spec, dtype_of, shape_of, unsigned
from kiln._tensor import Tensor
from kiln._tuning.records import TuningRecords
from kiln._tuning.results import TuneResult, path_of
from kiln._tuning.sweep import Sweep, Watcher
from kiln.v1 import kiln_pb2 as pb

# A built-in op, by its name or its function, or a job.
Program = str | Callable[..., Any] | Job

_COMMON_OPTIONS = ("extra_outputs", "config", "timeout")
_PLAN_OPTIONS = (*_COMMON_OPTIONS, "untuned")
_BENCH_OPTIONS = (*_PLAN_OPTIONS, *EXPECT_OPTIONS)
_TUNE_OPTIONS = (*_COMMON_OPTIONS, *EXPECT_OPTIONS, *TUNE_SETTINGS)


# What a private server that is started for a compile can begin on while the rest of connect runs.
first_compile: ContextVar[pb.CompileRequest | None] = ContextVar("first_compile", default=None)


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
    retries: int | None = None,
    token: str | None = None,
    token_file: FilePath | None = None,
    tls_ca: FilePath | None = None,
    tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
    tls_server_name: str | None = None,
    allow_insecure_token: bool | None = None,
) -> "Connection":
    """Connects to a server, and opens a workspace on it.

    `retries` and each keyword after it defaults to its variable, as `token` does to KILN_TOKEN.

    Args:
        address: "HOST:PORT", "tls://HOST:PORT" or "unix:PATH". By default KILN_SERVER; without
            that, a private server is started, which ends with the connection.
        device: "cuda:N", or "cpu" for the emulator. By default KILN_DEVICE, or the server's choice.
        require_gpu: Fail rather than use the emulator.
        cache_dir: Where a private server keeps compiled kernels.
        lease: The seconds that resident tensors outlast a dropped connection. The server has a
            default and a cap.
        timeout: The most seconds that a call may take, unless it gives its own.
        connect_timeout: The most seconds to wait for the server to answer at all.
        shared_memory: False sends every byte through gRPC, as to a server on another host.
        retries: How often a call that is safe to repeat is made again when the server is lost or
            too busy. By default 8, over about 5 seconds.
        token: The bearer token. To a host beyond loopback it turns TLS on.
        token_file: A file that holds the token and nothing else.
        tls_ca: A PEM file of the authorities to trust, in place of the system's. This and the
            next three each turn TLS on.
        tls_cert: The client's certificate, for mutual TLS.
        tls_key: Its private key.
        tls_server_name: The name that the server's certificate must have, if not the address's.
        allow_insecure_token: Send the token in clear to a host beyond loopback.
    """
    check_seconds("lease", lease)
    check_seconds("timeout", timeout)
    check_seconds("connect_timeout", connect_timeout)
    address = address or os.environ.get("KILN_SERVER")
    device = str(device or os.environ.get("KILN_DEVICE", ""))
    access = Access(
        token, token_file, tls_ca, tls_cert, tls_key, tls_server_name, allow_insecure_token
    )
    policy = RetryPolicy(retries_allowed(retries), private=not address)
    with contextlib.ExitStack() as undo:
        server = None
        if not address:
            access.check_unused()
            flags = ["--device", device] if device else []
            server = PrivateServer(flags + (["--cache-dir", str(cache_dir)] if cache_dir else []))
            undo.callback(server.close)
            address = server.address
        channel = Channel(str(address), None if server else access, connect_timeout, policy)
        undo.callback(channel.close)
        if server and (request := first_compile.get()):
            threading.Thread(target=_compile_ahead, args=(channel, request), daemon=True).start()
        ops = _list_ops(channel)
        wanted = pb.OpenWorkspace(device=device, require_gpu=require_gpu, lease_seconds=lease)
        keeper, attempts = None, Retries(policy, math.inf)
        while keeper is None:
            try:
                keeper = Keeper(channel, server, wanted, shared_memory)
            except Error as error:
                attempts.pause_or_raise(error)
        session = Session(keeper, timeout)
        undo.pop_all()
    return Connection(session, ops.ops)


def _compile_ahead(channel: Channel, request: pb.CompileRequest) -> None:
    with contextlib.suppress(Error):  # The real request will report it.
        channel.call("Compile", request, pb.CompileResponse, None)


def _list_ops(channel: Channel) -> pb.ListOpsResponse:
    seconds = channel.connect_timeout
    try:
        return channel.call("ListOps", pb.ListOpsRequest(), pb.ListOpsResponse, seconds)
    except DeadlineExceededError:
        raise no_answer(channel.address, f"nothing in {seconds} s") from None


class Connection(TuningRecords):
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

    def _call(
        self, program: Program, args: Any, kwargs: Any, options: Iterable[str], tuning: bool = False
    ) -> Call:
        if isinstance(program, Job):
            job = JobSignature(program._message, program.buffers)
            bound = job.bind(args, kwargs, (*options, "kernel_time"))
            return Call(self._session, job, *bound, tuning)
        signature = find_op(self._signatures, program)
        return Call(self._session, signature, *signature.bind(args, kwargs, options), tuning)

    def load_inline(
        self,
        source: SourceLike | None = None,
        cpp_sources: str | Sequence[str] | None = None,
        cuda_sources: str | Sequence[str] | None = None,
        *,
        name: str | None = None,
        defines: Mapping[str, Any] | None = None,
        headers: Any = None,
        options: Sequence[str] = (),
        tune: Mapping[str, int | Sequence[int | str]] | None = None,
        restrict: Sequence[str] = (),
        in_process: bool = False,
        verbose: bool = False,
        timeout: float | None = None,
        **pytorch_keywords: Any,
    ) -> Module:
        """Compiles CUDA C++, without its host code, and gives its kernels.

        Launch one as `module.scale[grid, block](x, y, 2.0, n)`. The arguments of PyTorch's
        `load_inline` may be given instead of `source`.

        Args:
            source: The text, a `pathlib.Path` or a `Source`.
            name: The file name that diagnostics use.
            defines: Macros. Each overrides a #define or a namespace-scope constexpr of its name.
            headers: The text or the Path of further headers, by the name that #include gives.
            options: Compiler options, such as "--use_fast_math".
            tune: The values of each tuning parameter, for `Launch.tune`. Each acts as a define, and
                its first value is the default.
            restrict: Expressions that a configuration must make true.
            in_process: Launch in this process, on the current stream and with no wait, when the
                arrays are PyTorch's or CuPy's on a GPU. Types are checked, and nothing else is.
            verbose: Print the kernels that were found and the host code that was dropped.

        Raises:
            CompileError: With the compiler's log, and its `diagnostics`.
        """
        settings = {"name": name, "defines": defines, "headers": headers, "options": options}
        whole = inline_source(source, cpp_sources, cuda_sources, settings, pytorch_keywords)
        kind = InProcessModule if flag("in_process", in_process) else Module
        module = kind(self._session, whole, tune, restrict, timeout)
        if verbose:
            print(module, *(f"  dropped {one}" for one in module.dropped), sep="\n")
        return module

    def run(self, program: Program, /, *args: Any, **kwargs: Any) -> RunResult:
        """Runs an op or a job, giving outputs by name and a report.

        An op takes the arguments of `ops.NAME`. A job takes its buffers, sizes and tuning
        parameters by name, the keywords that every op takes, and `kernel_time`.
        """
        outputs, report = self._call(program, args, kwargs, RUN_OPTIONS).run()
        return judged(decode(RunResult, report, outputs=outputs))

    def prepare(self, program: Program, /, *args: Any, **kwargs: Any) -> Prepared:
        """Makes an op or a job a plain function of its tensors, which launches in this process.

        It takes the arguments of `plan`, with tensors like those that the function will be given.
        Nothing is run, and the tensors are not kept.
        """
        signature: Signature | JobSignature
        if isinstance(program, Job):
            signature = JobSignature(program._message, program.buffers)
        else:
            signature = find_op(self._signatures, program)
        return Prepared(self._session, signature, *signature.bind(args, kwargs, _PLAN_OPTIONS))

    def export(
        self,
        program: Program,
        folder: str | os.PathLike[str],
        /,
        *args: Any,
        arch: str | Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        """Writes an op or a job to a folder, with its winner, for `kiln.load`.

        It takes the arguments of `plan`, and serves those shapes alone.

        Args:
            arch: The targets, such as "sm_90". By default the connection's GPU, or else sm_90.
        """
        call = self._call(program, args, kwargs, _PLAN_OPTIONS).outline
        call.device = self.device.id
        request = pb.ExportRequest(call=call, archs=strings("arch", arch))
        response = self._session.call("Export", request, pb.ExportResponse, kwargs.get("timeout"))
        write_export(path_of(folder), response.files)
        for warning in response.warnings:
            warn(warning)

    def check(self) -> None:
        """Waits for the kernels that were launched in this process, and raises what they met.

        Raises:
            BadDataError: For the first bad element since the last was raised.
        """
        check()

    def bench(
        self,
        program: Program,
        /,
        *args: Any,
        samples: int = 0,
        warm_l2: bool = False,
        profile: bool = False,
        **kwargs: Any,
    ) -> BenchResult:
        """Times the kernels of an op or a job, alone on the device.

        Args:
            samples: How many runs to time. 0 lets the server choose.
            warm_l2: Do not flush the L2 cache between runs.
            profile: Also read the GPU's counters, or on the emulator count what each line does.
            kwargs: As for `run`, without `out` and `resident`.
        """
        return self._call(program, args, kwargs, _BENCH_OPTIONS).bench(samples, warm_l2, profile)

    def tune(
        self,
        program: Program,
        /,
        *args: Any,
        budget: float | None = None,
        trials: int | None = None,
        exhaustive: bool = False,
        seed: int = 0,
        fresh: bool = False,
        warm_l2: bool = False,
        progress: Watcher | bool | None = None,
        **kwargs: Any,
    ) -> TuneResult:
        """Finds the fastest right configuration of an op or a job, which later calls then use.

        Args:
            budget: Start no trial after this many seconds. With neither this nor `trials`, a small
                space is tried whole and a large one is searched for a minute.
            trials: The most trials, remembered ones included.
            exhaustive: Try every configuration, however many.
            seed: Decides the order of a search.
            fresh: Time remembered trials again.
            warm_l2: Do not flush the L2 cache between runs.
            progress: A function to call with each `TuneProgress`, or whether to draw a bar on
                stderr. By default there is a bar if that is a terminal.
            kwargs: As for `run`, without `out`, `resident` and `untuned`. Tunables that are given
                are held. Without `expect` or `expect_op`, the default's outputs are expected.

        Raises:
            TuningError: If no configuration is right.
        """
        sweep = Sweep(budget, trials, exhaustive, seed, fresh, warm_l2, progress)
        return sweep.run(self._call(program, args, kwargs, _TUNE_OPTIONS, tuning=True))

    def tune_sizes(
        self,
        program: Program,
        sizes: Iterable[Mapping[str, Any]],
        /,
        *,
        budget: float | None = None,
        **kwargs: Any,
    ) -> list[TuneResult]:
        """Tunes at each of several sizes, as in `tune_sizes(job, [{"n": 1024}, {"n": 65536}])`.

        Args:
            sizes: For each sweep, the keywords of `tune` that are its own.
            budget: The seconds for them all, which they share equally.
            kwargs: Those that they have in common.
        """
        check_seconds("budget", budget)
        each = [{**kwargs, **table("sizes", one)} for one in sizes]
        share: dict[str, Any] = {"budget": budget / len(each)} if budget and each else {}
        return [self.tune(program, **(share | one)) for one in each]

    def plan(self, program: Program, /, *args: Any, **kwargs: Any) -> dict[str, Spec]:
        """Checks a call without running it, and describes its outputs. An input may be a Spec."""
        planned = self._call(program, args, kwargs, _PLAN_OPTIONS).plan()
        return {name: Spec(layout.shape, layout.dtype.name) for name, layout in planned.items()}

    def compile(
        self,
        program: Source | Program,
        /,
        *args: Any,
        arch: str | None = None,
        timeout: float | None = None,
        **kwargs: Any,
    ) -> CompileResult:
        """Compiles a Source, or what an op or a job would run, whose inputs may then be Specs.

        Args:
            arch: The target, such as "sm_90". By default the server's GPU, or sm_90 without one.
        """
        request = pb.CompileRequest(arch=arch, want_source=True, want_ptx=True, want_cubin=True)
        if isinstance(program, str) and not program.isidentifier():
            raise InvalidArgumentError("a string names an op; wrap CUDA source in kiln.Source()")
        if not isinstance(program, Source):
            request.call.CopyFrom(self._call(program, args, kwargs, _PLAN_OPTIONS).outline)
            request.call.device = self.device.id
        elif args or kwargs:
            raise InvalidArgumentError("a Source takes no arguments; give its defines to Source()")
        else:
            request.source.CopyFrom(encode_source(program))
        return compile_on(self._session, request, timeout)

    def __deepcopy__(self, memo: object) -> "Connection":
        """The copy of a model that holds one shares it."""
        return self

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
        seed = secrets.randbits(64) if seed is None else unsigned("seed", seed)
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
        stats = self._session.call("GetCacheStats", request, response)
        # All its fields may be zero, which is not the same as there being none.
        shared = decode(SharedTier, stats.shared) if stats.HasField("shared") else None
        return decode(CacheStats, stats, shared=shared)

    def prune_cache(self, *, max_bytes: int | None = None, max_age: float | None = None) -> Removed:
        """Trims the disk cache to `max_bytes`, and removes what is unused for `max_age` seconds."""
        size = None if max_bytes is None else unsigned("max_bytes", max_bytes)
        request = pb.PruneCacheRequest(max_bytes=size, max_age_seconds=max_age)
        return decode(Removed, self._session.call("PruneCache", request, pb.PruneCacheResponse))

    def clear_cache(self) -> Removed:
        """Removes every compiled kernel from the server's memory and disk."""
        request, response = pb.ClearCacheRequest(), pb.ClearCacheResponse
        return decode(Removed, self._session.call("ClearCache", request, response))
