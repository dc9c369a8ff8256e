"""Fuzz one target with atheris: python tests/fuzz TARGET SECONDS [libFuzzer's flags, or inputs to replay]."""

import os
import random
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import atheris

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path[0] = str(Path(__file__).parent.parent)


def _watched_modules():
    """All but those with kernels: numba can't compile instrumented code."""
    package = Path(find_spec("fitd").origin).parent
    kernels = [
        f"fitd.{path.parent.name}.{path.stem}"
        for folder in ("numerics", "windows")
        for path in package.glob(f"{folder}/*.py")
    ]
    return atheris.instrument_imports(include=["fitd", "fitd_client", "fuzz"], exclude=kernels)


def main(name, seconds, *flags):
    with _watched_modules():
        from fuzz.rig import compile_kernels
        from fuzz.targets import INPUT_BYTES, TARGETS

    compile_kernels()
    warnings.simplefilter("error", RuntimeWarning)
    corpus = Path(".hypothesis", "atheris", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in range(100):
        (corpus / f"seed-{seed}").write_bytes(random.Random(seed).randbytes(INPUT_BYTES))
    options = [f"-max_total_time={seconds}", "-timeout=30", f"-artifact_prefix={corpus}-"]
    inputs = [] if any(not flag.startswith("-") for flag in flags) else [str(corpus)]
    atheris.Setup([sys.argv[0], *options, *flags, *inputs], TARGETS[name])
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
