"""CURVE keys, from ZeroMQ's certificate files. No error or repr here shows a secret."""

import os
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils import z85

from fitd_client.steps import Socket

KeyFile = str | os.PathLike[str]
ServerKey = KeyFile | bytes  # bytes are the key itself, in Z85

_Z85_KEY = r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}"


@dataclass(frozen=True)
class KeyPair:
    public: bytes
    secret: bytes = field(repr=False)

    def use_as_client(self, socket: Socket, server_key: bytes) -> None:
        socket.curve_secretkey, socket.curve_publickey = self.secret, self.public
        socket.curve_serverkey = server_key


def read_pair(path: KeyFile) -> KeyPair:
    _, secret = _read(path)
    if secret is None:
        raise ValueError(f"{path} holds no secret key; give the .key_secret file")
    return KeyPair(zmq.curve_public(secret), secret)


def read_public(path: KeyFile) -> bytes:
    return _read(path)[0]


def client_keys(secret_key: KeyFile | None, server_key: ServerKey | None) -> tuple[KeyPair, bytes] | None:
    """A client's own pair and the daemon's public key, or None for no encryption."""
    if secret_key is None and server_key is None:
        return None
    if secret_key is None or server_key is None:
        raise ValueError("give both keys: your own secret key, and the daemon's public key as the server key")
    if not isinstance(server_key, bytes):
        server_key = read_public(server_key)
    elif not _is_key(server_key):
        raise ValueError("a server key is a file's path, or 40 bytes of Z85")
    return read_pair(secret_key), server_key


def _read(path: KeyFile) -> tuple[bytes, bytes | None]:
    try:
        Path(path).stat()  # pyzmq would not say why
        public, secret = load_certificate(path)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and _may_be_a_key(str(path)):
            raise ValueError("no such key file; give the path of a file, not the key itself") from None
        raise ValueError(f"can't read the key file {path}: {error.strerror}") from None
    except (ValueError, IndexError):
        public, secret = b"", None
    if not _is_key(public) or not (secret is None or _is_key(secret)):
        raise ValueError(f"{path} is not a key file such as `fitd keygen` writes")
    return public, secret


def _may_be_a_key(name: str) -> bool:
    return bool(re.search(f"{_Z85_KEY}$", name)) and not name.endswith(".key")


def _is_key(text: bytes) -> bool:
    try:
        return bool(re.fullmatch(_Z85_KEY.encode(), text) and z85.decode(text))
    except struct.error:  # five digits can exceed 32 bits
        return False
