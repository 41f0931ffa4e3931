import time


def wait_until(condition, seconds=60, what=None, pause=0.02):
    """The condition's first true value. `what` says how things stand, if that never comes."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting: {what() if what else condition}"
        time.sleep(pause)
    return value
