"""The `betahat` program, and `python -m betahat`."""

import gc
import signal
import sys


def run() -> None:
    # A short command spends a fifth of its time searching the libraries' modules for garbage, as they load and at exit.
    gc.set_threshold(300_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that a half-written file is removed
    from betahat.cli import main

    try:
        main(prog_name="betahat")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
