"""A TCP relay in front of a test's server, which counts bytes and drops connections."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, address):
        self.lead_to(address)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.bytes = {"up": 0, "down": 0}
        self.drops = 0
        self.refusing = False
        # If a test makes this a bytearray, it gets what clients send.
        self.heard = None
        # While one is clear, bytes in that direction wait.
        self.flowing = {"up": threading.Event(), "down": threading.Event()}
        self._triggers = {"up": [], "down": []}
        self._sockets = []
        self.resume()
        threading.Thread(target=self._accept, daemon=True).start()

    def lead_to(self, address):
        """Chooses the server for later connections."""
        host, port = address.split(":")
        self._server = (host, int(port))

    def after(self, direction, count, action):
        """Calls `action` once `count` more bytes have come."""
        self._triggers[direction].append((self.bytes[direction] + count, action))

    def drop(self):
        self.drops += 1
        # The client may be back before this is done, and its new connection must stay.
        ends, self._sockets = self._sockets, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def resume(self):
        self.refusing = False
        for event in self.flowing.values():
            event.set()

    def cut(self):
        self.refusing = True
        self.drop()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop()
        self.resume()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                if self.refusing:
                    client.close()
                    continue
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                threading.Thread(target=self._carry, args=(client, server), daemon=True).start()

    def _carry(self, client, server):
        """Only this closes them, lest a pump read from a descriptor that has been reused."""
        with client, server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            up = threading.Thread(target=self._pump, args=(client, server, "up"), daemon=True)
            up.start()
            self._pump(server, client, "down")
            up.join()

    def _pump(self, source, target, direction):
        triggers = self._triggers[direction]
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                self.bytes[direction] += len(data)
                if direction == "up" and self.heard is not None:
                    self.heard += data
                if triggers and self.bytes[direction] >= triggers[0][0]:
                    triggers.pop(0)[1]()
                self.flowing[direction].wait()
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
