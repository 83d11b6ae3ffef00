"""A SOCKS4 and SOCKS4a proxy that reaches only this machine, and records what it is asked."""

import select
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

GRANTED = b"\0\x5a" + bytes(6)


class Tunnel(StreamRequestHandler):
    rbufsize = 0

    def text(self):
        return b"".join(iter(lambda: self.rfile.read(1) or b"\0", b"\0")).decode()

    def handle(self):
        _, _, port, address = struct.unpack("!BBH4s", self.connection.recv(8, socket.MSG_WAITALL))
        user = self.text()
        host = self.text() if address.startswith(bytes(3)) else socket.inet_ntoa(address)
        self.server.asked.append((user, host))
        with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
            self.connection.sendall(GRANTED)
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@contextmanager
def running():
    """Gives the proxy's HOST:PORT, and the list of each (user, host) that it is asked for."""
    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.asked = True, []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", server.asked
        finally:
            server.shutdown()
