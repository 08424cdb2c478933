"""The server's socket: private on this host, and encrypted and authenticated over TCP."""

import os
import resource
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from steer.errors import SteerError
from steer.packing import pack
from steer.serving import keys, protocol

_MESSAGES_A_TURN = 10_000


class Listener:
    """Takes in runs' messages, and knows which study each key opens."""

    def __init__(self, studies: Sequence[Path], address: str) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # one for each run
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.ROUTER)
        # Up to twice the limit a message gets an error. Past that, ZeroMQ drops the line unread.
        self._socket.maxmsgsize, self._socket.backlog = 2 * protocol.MOST_BYTES, 4096
        self._socket.heartbeat_ivl = 1000 * protocol.HEARTBEAT_SECONDS
        self._socket.heartbeat_timeout = 1000 * protocol.FROZEN_SECONDS
        self._keys = {str(study): "" for study in studies}
        self._authenticator: ThreadAuthenticator | None = None
        try:
            if protocol.over_tcp(address):
                self._bind_tcp(studies, address)
            else:
                self._bind_ipc(address)
        except (zmq.ZMQError, OSError) as error:
            self.close()
            raise SteerError(f"cannot listen at {address}: {error.strerror}") from None
        bound = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self.address = bound.replace("//0.0.0.0:", f"//{socket.gethostname()}:")

    def callback(self, domain: str, key: bytes) -> bool:
        """For the authenticator: whether to let a client in."""
        return key.decode() in self._keys.values()

    def opens(self, key: str, study: str) -> bool:
        return self._keys.get(study) == key

    def waiting(self, seconds: float) -> Iterator[tuple[bytes, str, list[zmq.Frame]]]:
        """Each message's sender, its key and the frames."""
        for _ in range(_MESSAGES_A_TURN if self._socket.poll(int(1000 * seconds)) else 0):
            try:
                sender, *frames = self._socket.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                return
            yield sender.bytes, str(frames[0].get("User-Id")) if self._authenticator else "", frames

    def send(self, sender: bytes, reply: protocol.Reply) -> None:
        self._socket.send_multipart([sender, pack(reply)])

    def close(self) -> None:
        if self._authenticator:
            self._authenticator.stop()
        self._context.destroy(linger=0)

    def _bind_tcp(self, studies: Sequence[Path], address: str) -> None:
        self._socket.curve_secretkey, public = keys.for_server(studies)
        self._socket.curve_server = True
        self._keys = {str(study): key.decode() for study, key in public.items()}
        self._authenticator = ThreadAuthenticator(self._context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(credentials_provider=self)
        host, _, port = address.removeprefix("tcp://").rpartition(":")
        self._socket.bind(f"tcp://{host if host == '*' else socket.gethostbyname(host)}:{port}")

    def _bind_ipc(self, address: str) -> None:
        path = Path(address.removeprefix("ipc://"))
        with socket.socket(socket.AF_UNIX) as probe:  # ZeroMQ deletes whatever is at the path
            if path.exists() and (not path.is_socket() or not probe.connect_ex(str(path))):
                raise OSError(0, "a file or another server is there; choose another path")
        before = os.umask(0o077)
        try:
            self._socket.bind(address)
        finally:
            os.umask(before)
