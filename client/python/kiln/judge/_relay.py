"""Lets solutions run kernels on a remote server, with neither the network nor its credentials."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from kiln._link.channel import Channel

_METHODS = ("ListOps", "Compile", "Workspace")


@contextlib.contextmanager
def relay(channel: Channel, path: Path, clients: int) -> Iterator[str]:
    """Gives the address of a Unix socket at `path`."""

    def forward(method: str, requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
        answers = channel.open_stream(channel.usable(), requests, method)
        context.add_callback(answers.cancel)
        try:
            yield from answers
        except grpc.RpcError:
            context.set_trailing_metadata(answers.trailing_metadata())
            context.abort(answers.code(), answers.details())

    handlers = {
        one: grpc.stream_stream_rpc_method_handler(partial(forward, one)) for one in _METHODS
    }
    server = grpc.server(
        ThreadPoolExecutor(len(_METHODS) * clients),
        [grpc.method_handlers_generic_handler("kiln.v1.Kiln", handlers)],
        options=[("grpc.max_receive_message_length", -1), ("grpc.http2.max_ping_strikes", 0)],
    )
    server.add_insecure_port(f"unix:{path}")
    server.start()
    try:
        yield f"unix:{path}"
    finally:
        server.stop(0).wait()
