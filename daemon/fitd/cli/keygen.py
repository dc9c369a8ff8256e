"""`fitd keygen`: a CURVE key pair, as ZeroMQ's certificate files."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from fitd.cli.arguments import Subparsers, add_command


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "keygen", "make a key pair for a daemon or a client")
    parser.add_argument("name", type=Path, metavar="NAME", help="writes NAME.key and NAME.key_secret")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from zmq.auth.certs import create_certificates

    if args.name.is_dir():
        raise ValueError(f"{args.name} is a folder: add a name for the key, as in {args.name / 'sensor'}")
    public, secret = Path(f"{args.name}.key"), Path(f"{args.name}.key_secret")
    for path in (secret, public):
        if os.path.lexists(path):
            raise ValueError(f"{path} exists, and a key is never overwritten: choose another name")
    secret.parent.mkdir(parents=True, exist_ok=True)
    # pyzmq overwrites and follows the umask, so it writes in a folder that only this user can enter.
    with TemporaryDirectory(dir=secret.parent) as private:
        public_draft, secret_draft = create_certificates(private, "draft")
        _copy_to_new(secret_draft, secret, 0o600)
        _copy_to_new(public_draft, public, 0o644)
    print(f"{public} is the public key: give it to the other side\n{secret} is the secret key: keep it here")
    return 0


def _copy_to_new(source: str, path: Path, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(Path(source).read_bytes())
