"""The `betahat` program, and `python -m betahat`."""

import gc
import io
import os
import signal
import sys


def run() -> None:
    # A short command spends a fifth of its time searching the libraries' modules for garbage, as they load and at exit.
    gc.set_threshold(300_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that a half-written file is removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    from betahat.cli import main

    try:
        main(prog_name="betahat")
    except OSError as error:  # files report their own errors, so this is standard output's
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again at exit
        cause = (
            f"{error.filename}: {error.strerror}" if error.filename else f"Cannot write the output: {error.strerror}"
        )
        print(f"Error: {cause}.", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
