"""The `betahat` program, and `python -m betahat`."""

import gc


def run() -> None:
    # A short command spends a fifth of its time searching the libraries' modules for garbage, as they load and at exit.
    gc.set_threshold(300_000)
    from betahat.cli import main

    try:
        main(prog_name="betahat")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
