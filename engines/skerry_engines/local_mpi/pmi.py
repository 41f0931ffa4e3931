"""A server of PMI-1, the line protocol by which MPICH's ranks find each other."""

import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress


class PmiServer:
    def __init__(self, ranks: int, ranks_per_pod: int, on_abort: Callable[[int, int], None]) -> None:
        """`on_abort` gets the rank and its code. MPI_Abort returns, so that rank runs on until it is killed."""
        self._on_abort = on_abort
        self.unfinalized: set[int] = set()
        """The ranks that have called MPI_Init, and not yet MPI_Finalize."""
        self.initialized: set[int] = set()
        self._barrier = threading.Barrier(ranks)
        self._name = f"skerry_{os.getpid()}_{os.urandom(4).hex()}"  # MPICH names shared memory after it
        # Ranks are grouped into nodes as they would be into pods, so MPI_COMM_TYPE_SHARED splits them as on a cluster.
        self._values = {"PMI_process_mapping": f"(vector,(0,{-(-ranks // ranks_per_pod)},{ranks_per_pod}))"}
        self._services: dict[str, str] = {}

    def serve(self, rank: int, connection: socket.socket) -> None:
        """Answers one rank until it ends."""
        with connection, connection.makefile(encoding="latin-1") as lines, suppress(ConnectionError):
            for line in lines:
                head, _, value = line.removesuffix("\n").partition(" value=")
                request = dict(word.partition("=")[::2] for word in head.split()) | {"value": value}
                if answer := self._answer(rank, request):
                    connection.sendall(f"cmd={answer}\n".encode("latin-1"))

    def _answer(self, rank: int, request: dict[str, str]) -> str | None:
        match request:
            case {"cmd": "init", "pmi_version": "1"}:
                self.initialized.add(rank)
                self.unfinalized.add(rank)
                return "response_to_init rc=0 pmi_version=1 pmi_subversion=1"
            case {"cmd": "get_maxes"}:
                return "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"
            case {"cmd": "get_appnum"}:
                return "appnum rc=0 appnum=0"
            case {"cmd": "get_universe_size"}:
                return "universe_size rc=0 size=-1"
            case {"cmd": "get_my_kvsname"}:
                return f"my_kvsname rc=0 kvsname={self._name}"
            case {"cmd": "put", "key": key, "value": value}:
                self._values[key] = value
                return "put_result rc=0"
            case {"cmd": "get", "key": key}:
                return f"get_result rc=0 value={self._values[key]}" if key in self._values else _missing("get")
            case {"cmd": "barrier_in"}:
                self._barrier.wait()
                return "barrier_out rc=0"
            case {"cmd": "publish_name", "service": service, "port": port}:
                is_free = self._services.setdefault(service, port) is port
                return "publish_result rc=0" if is_free else "publish_result rc=1 msg=already_published"
            case {"cmd": "lookup_name", "service": service}:
                found = self._services.get(service)
                return f"lookup_result rc=0 port={found}" if found else _missing("lookup")
            case {"cmd": "unpublish_name", "service": service}:
                return "unpublish_result rc=0" if self._services.pop(service, None) else _missing("unpublish")
            case {"cmd": "finalize"}:
                self.unfinalized.discard(rank)
                return "finalize_ack rc=0"
            case {"cmd": "abort"}:
                self._on_abort(rank, int(request.get("exitcode", 1)) % 256 or 1)
                return None
            case {"mcmd": "spawn"}:
                fault = "called MPI_Comm_spawn, but an engine has only the ranks that it starts with"
            case _:
                fault = f"made a request that is not of PMI version 1: {request}"
        print(f"skerry: rank {rank} {fault}", file=sys.stderr, flush=True)
        raise ConnectionAbortedError  # which the rank sees as an MPI error


def _missing(request: str) -> str:
    return f"{request}_result rc=1 msg=not_found"
