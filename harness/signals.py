"""The signals that ask a run to save its finished cells and stop."""

import signal


def stop_signals() -> list[signal.Signals]:
    """Windows has no SIGHUP, and a run that was started with nohup goes on without its terminal."""
    hang_up = getattr(signal, "SIGHUP", None)
    heeded = [hang_up] if hang_up and signal.getsignal(hang_up) is not signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]
