"""The gRPC channel to one address, and its calls."""

import collections
import contextlib
import functools
import math
import re
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from kiln._errors import Error, FailedPreconditionError, UnavailableError, error_class
from kiln._link.address import parse_address
from kiln._link.credentials import Access, Credentials
from kiln._link.failures import connection_failure, error_from_status, timed_out
from kiln._link.retries import Retries, RetryPolicy
from kiln.v1 import kiln_pb2 as pb

_Response = TypeVar("_Response", bound=Message)

# gRPC's timers are coarser than ours.
_CLOCK_SLACK_SECONDS = 0.02
# A second attempt might reach another replica, or find that the first had done the work.
_CHANGES_THE_SERVER = ("ImportWinners", "ShareWinners", "ForgetTuning", "PruneCache", "ClearCache")


class Link:
    """One connection, and so one replica behind a proxy. It lasts while anything refers to it."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.channel = channel
        # What makes the calls of a method, by its path.
        self.unary: Callable[[str], Any] = functools.cache(channel.unary_unary)


class Channel:
    def __init__(
        self, address: str, access: Access | None, connect_timeout: float, policy: RetryPolicy
    ) -> None:
        self.address = address
        self.connect_timeout = connect_timeout
        self.policy = policy
        self.target = parse_address(address)
        self._credentials = access.credentials_for(self.target) if access else Credentials()
        self._options: list[tuple[str, int | str]] = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.max_send_message_length", -1),
            # Error messages travel in trailers, and may quote a compiler.
            ("grpc.max_metadata_size", 1 << 20),
            ("grpc.enable_http_proxy", int(not self.target.local)),
            ("grpc.service_config_disable_resolution", 1),
            # A link that dies silently must be noticed well within the lease.
            ("grpc.keepalive_time_ms", 10_000),
            ("grpc.keepalive_timeout_ms", 20_000),
            ("grpc.http2.ping_timeout_ms", 20_000),
            ("grpc.http2.max_pings_without_data", 0),
            # A new channel must not inherit another's memory of the server being down.
            ("grpc.use_local_subchannel_pool", 1),
            # Despite its name, this is the time allowed for one attempt to connect.
            ("grpc.min_reconnect_backoff_ms", int(min(max(connect_timeout, 0.1), 1e6) * 1000)),
        ]
        if name := self._credentials.server_name:
            self._options.append(("grpc.ssl_target_name_override", name))
        # The link that new calls take.
        self.link: Link | None = None
        self._open: set[grpc.Channel] = set()
        self._unused: collections.deque[grpc.Channel] = collections.deque()
        self._closed = False

    def dial(self) -> Link:
        """Makes a further link, which connects at its first call."""
        if self._closed:
            raise FailedPreconditionError("the connection is closed")
        if tls := self._credentials.tls:
            link = Link(grpc.secure_channel(self.target.uri, tls, self._options))
        else:
            link = Link(grpc.insecure_channel(self.target.uri, self._options))
        self._open.add(link.channel)
        # A finaliser runs anywhere, and closing may block.
        weakref.finalize(link, self._unused.append, link.channel)
        return link

    def usable(self) -> Link:
        link = self.link = self.link or self.dial()
        return link

    def close_unused(self) -> None:
        """gRPC would keep them connected, or keep trying to."""
        with contextlib.suppress(IndexError):
            while True:
                channel = self._unused.popleft()
                self._open.discard(channel)
                channel.close()

    def call(
        self, method: str, request: Message, response: type[_Response], timeout: float | None
    ) -> _Response:
        """Makes a call of one answer, again if need be and if that is safe."""
        encoded, metadata = request.SerializeToString(), self._credentials.metadata
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        retries = Retries(self.policy, deadline)
        while True:
            link = self.usable()
            rpc = link.unary(f"/kiln.v1.Kiln/{method}")
            left = None if timeout is None else max(deadline - time.monotonic(), 0)
            try:
                answer = rpc(encoded, timeout=left, metadata=metadata)
            except grpc.RpcError as failure:
                error = self._explain_timed(failure, method, link, timeout, deadline)
            else:
                self.policy.reached = True
                return response.FromString(answer)
            retries.pause_or_raise(error, error._unconnected or method not in _CHANGES_THE_SERVER)

    def follow(
        self,
        link: Link,
        method: str,
        request: Message,
        response: type[_Response],
        timeout: float | None,
    ) -> Generator[_Response, None, None]:
        """Makes a call that has many answers, once. Closing the generator cancels it."""
        rpc: Any = link.channel.unary_stream(f"/kiln.v1.Kiln/{method}")
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        answers = rpc(
            request.SerializeToString(), timeout=timeout, metadata=self._credentials.metadata
        )
        try:
            yield from map(response.FromString, answers)
        except grpc.RpcError as failure:
            raise self._explain_timed(failure, method, link, timeout, deadline) from None
        finally:
            answers.cancel()

    def open_stream(self, link: Link, requests: Iterator[bytes], method: str = "Workspace") -> Any:
        rpc: Any = link.channel.stream_stream(f"/kiln.v1.Kiln/{method}")
        return rpc(requests, metadata=self._credentials.metadata)

    def went_away(self) -> Error:
        return UnavailableError(f"the server at {self.address} went away during the call")

    def _explain_timed(
        self, failure: Any, method: str, link: Link, timeout: float | None, deadline: float
    ) -> Error:
        error = self.explain(failure, method, link)
        if timeout is None or error.reason:
            return error
        # When the server notices the deadline first, it arrives as a cancelled call.
        late = time.monotonic() > deadline - _CLOCK_SLACK_SECONDS
        code = failure.code().name
        overdue = code == "DEADLINE_EXCEEDED" or (code == "CANCELLED" and late)
        return timed_out(timeout) if overdue else error

    def explain(self, failure: Any, method: str, link: Link) -> Error:
        code, text = failure.code().name, failure.details() or ""
        if code == "UNAUTHENTICATED" and not self._credentials.metadata:
            text = (
                f"the server at {self.address} wants a token; give token or token_file, or set "
                "KILN_TOKEN"
            )
        elif code == "UNAUTHENTICATED":
            text = f"the server at {self.address} refused the token: {text}"
        else:
            for key, value in failure.trailing_metadata() or ():
                if key == "grpc-status-details-bin":
                    return error_from_status(pb.RpcStatus.FromString(value))
        if code == "UNAVAILABLE":
            # One that failed to connect would fail every call until its back-off ends.
            if self.link is link:
                self.link = None
            if error := connection_failure(text, self.address, self._credentials):
                return error
        if code in ("UNAVAILABLE", "CANCELLED") or re.search("Stream removed|RST_STREAM", text):
            self.policy.reached = True
            return self.went_away()
        if code == "UNIMPLEMENTED":
            text = f"the server at {self.address} has no {method} call; it is older, or is not Kiln"
        return error_class(code, "")(text, code=code)

    def close(self) -> None:
        self._closed, self.link = True, None
        with contextlib.suppress(KeyError):
            while True:
                self._open.pop().close()
