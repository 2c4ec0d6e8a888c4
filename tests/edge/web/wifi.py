"""A phone's connection to the device, which a test can break in the ways that a hotspot does."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Wifi(socketserver.ThreadingTCPServer):
    """A relay from its own `port` to the page's, on this machine."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, page_port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.page_port = self.server_address[1], page_port
        self.lost_replies = 0
        self._state = "up"
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def drop(self):
        """Requests fail at once, and do not arrive."""
        self._state = "down"

    def hang(self):
        """Requests neither arrive nor fail."""
        self._state = "silent"

    def lose_replies(self):
        """Requests arrive and are carried out, and then fail."""
        self._state = "deaf"

    def restore(self):
        self._state = "up"

    def __exit__(self, *_):
        self.drop()
        self.shutdown()
        self.server_close()

    def finish_request(self, phone, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.page_port)) as page:
            swallowed = False
            while self._state == "silent" or not (swallowed or self._state == "down"):
                for sender in select.select([phone, page], [], [], 0.05)[0]:
                    if not (data := sender.recv(1 << 16)) or self._state == "down":
                        return
                    if sender is page and self._state == "deaf":
                        self.lost_replies += 1
                        return
                    if not (swallowed := swallowed or self._state == "silent"):
                        (page if sender is phone else phone).sendall(data)
