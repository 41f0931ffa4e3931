"""Waits for those of a program's processes that still write, and ends the rest."""

import signal
import time

from skerry_engines.supervisor import notes
from skerry_engines.supervisor.leftovers import Leftovers, listed
from skerry_engines.supervisor.process_table import Process, descendants, send
from skerry_engines.supervisor.program import CUT_SHORT, Program

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1  # seconds between looks
_LOG_AFTER = 0.5  # seconds, since most waits are over in a moment
_TERM_GRACE = 2.0  # seconds between SIGTERM and SIGKILL, for a process that then writes nothing


def clean_up(program: Program) -> int:
    """Gives the member's exit code. Its program has ended, or must be killed, or is no longer needed."""
    fault = None
    drained = program.code is None and not program.must_kill
    # The first member's exit code is the attempt's. Another's may be anything, and the attempt still succeed.
    may_publish = not program.code or program.finishing or program.member != notes.MAIN
    if may_publish and not (program.must_kill or program.stopped):
        fault = _wait_for_writers(program, Leftovers(program.island, program.pid if drained else 0))
    _terminate(program)
    if survivors := _kill(program):
        fault = f"{listed(each.name for each in survivors)} was left running as another user, and cannot be ended"
    if fault:
        program.log(fault)
        notes.write_note(program.member, notes.CUT_SHORT, fault, program.island)
        return CUT_SHORT
    return 0 if drained else 128 + signal.SIGKILL if program.code is None else program.code


def _wait_for_writers(program: Program, leftovers: Leftovers) -> str | None:
    """Gives the reason, if an output may not be whole."""
    program.on_orphan_exit = leftovers.exited
    began, noted = time.monotonic(), ""
    terminated_at = None
    while True:
        looked = time.monotonic()
        processes, left = descendants(program.pid), program.reap()
        if program.stopped or program.must_kill:  # before a look, which would miss those that the signal has ended
            names = listed(leftovers.writers.values() or (each.name for each in processes.values()))
            return f"it was stopped while it waited for {names or 'its last processes'}"
        leftovers.look(processes if left else {})
        if leftovers.fault or not left:
            if noted:
                notes.clear_note(program.member, program.island)
            return leftovers.fault
        leftovers.terminated(owed := [*leftovers.idle_feeders, *(program.unsignalled & processes.keys())])
        send(owed, signal.SIGTERM)
        program.unsignalled.clear()
        if terminated_at is None:
            if leftovers.may_end and _signal_if_idle(program, leftovers, signal.SIGTERM):
                terminated_at = looked
        elif looked > terminated_at + _TERM_GRACE and leftovers.is_idle_for(_TERM_GRACE):
            _signal_if_idle(program, leftovers, signal.SIGKILL)

        if looked > began + _LOG_AFTER and (message := _what_is_awaited(leftovers, processes)) != noted:
            if not noted:
                program.log(message)
            notes.write_note(program.member, notes.WAITING_FOR_WRITERS, noted := message, program.island)
        # Looking takes long among many files or processes, and must not take the writer's CPU.
        rest = min(_LONGEST_PAUSE, _SHORTEST_PAUSE + (looked - began) / 2) + 3 * (time.monotonic() - looked)
        until = time.monotonic() + rest
        while (rest := until - time.monotonic()) > 0 and program.wait(rest):
            if program.stopped or program.must_kill:
                break


def _signal_if_idle(program: Program, leftovers: Leftovers, number: int) -> bool:
    """They are held still for a last look, or one could open a file just before the signal came."""
    send(held := descendants(program.pid), signal.SIGSTOP)
    processes = descendants(program.pid)
    if idle := processes.keys() <= held.keys() and leftovers.are_as_they_were(processes):
        leftovers.terminated(processes, number)
        send(processes, number)
        if number == signal.SIGTERM and program.code is not None and processes:
            program.log(f"ending {listed(each.name for each in processes.values())}, which wrote to no output")
            if doubtful := leftovers.not_servers():
                notes.write_file(f"{program.island}/{notes.IDLE_FILE}", listed(doubtful))
    send(held, signal.SIGCONT)
    return idle


def _what_is_awaited(leftovers: Leftovers, processes: dict[int, Process]) -> str:
    if leftovers.writers:
        return f"the program has ended; waiting for {listed(leftovers.writers.values())}"
    names = listed(each.name for each in processes.values() if each.parent not in processes)
    return f"the program has ended; waiting to see whether {names} will write to an output"


def _terminate(program: Program) -> None:
    """The attempt has failed, but a process may still save its state in a `keep` output."""
    if program.must_kill or not program.reap():
        return
    processes = descendants(program.pid)
    send(program.unsignalled & processes.keys() if program.stopped else processes, signal.SIGTERM)
    # Whoever asked for a stop also sets its limit.
    deadline = time.monotonic() + _TERM_GRACE
    while (program.stopped or time.monotonic() < deadline) and not program.must_kill and program.wait(_LONGEST_PAUSE):
        pass


def _kill(program: Program) -> list[Process]:
    """Gives those that this user may not signal."""
    while program.reap():
        processes = descendants(program.pid)
        if not send(processes, signal.SIGKILL) and processes and processes.keys() == descendants(program.pid).keys():
            return list(processes.values())
        time.sleep(0.001)
    return []
