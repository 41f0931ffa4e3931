"""Staging from a real FTP server, with MLSD and without."""

import errno
import os
import threading
from contextlib import contextmanager

import pytest
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from skerry_engines.transfers.errors import TransferError
from tests.engines.test_staging import stage
from tests.engines.trees import OBSERVATION, described, write_tree, write_varied


@pytest.fixture(params=["MLSD", "LIST"])
def serving(request, tmp_path, monkeypatch):
    monkeypatch.setattr("skerry_buffer.sources._PAUSES", (0, 0))
    monkeypatch.chdir(tmp_path)  # the server changes it for a moment

    @contextmanager
    def serving(files=AbstractedFS, **methods):
        (authorizer := DummyAuthorizer()).add_anonymous(str(tmp_path))
        commands = {
            name: each for name, each in FTPHandler.proto_cmds.items() if (name, request.param) != ("MLSD", "LIST")
        }
        settings = {"authorizer": authorizer, "abstracted_fs": files, "proto_cmds": commands, "use_sendfile": False}
        server = FTPServer(("127.0.0.1", 0), type("Handler", (FTPHandler,), settings | methods), IOLoop())
        done = threading.Event()

        def serve():
            while not done.is_set():
                server.ioloop.loop(timeout=0.01, blocking=False)
            server.close_all()

        (thread := threading.Thread(target=serve)).start()
        try:
            yield f"ftp://anonymous@127.0.0.1:{server.address[1]}"
        finally:
            done.set()
            thread.join()

    serving.command = request.param
    return serving


def test_a_folder_comes_whole_with_what_the_server_tells_of_it(serving, tmp_path):
    tree = OBSERVATION | {".hidden": b"1", " two  spaces": b"2"}
    write_tree(tmp_path / "obs.ms", tree)
    source = write_varied(tmp_path / "set")
    (source / "here").unlink()
    (source / "outside").symlink_to("../obs.ms")
    with serving() as url:
        assert stage(f"{url}/obs.ms")[0] == tree
        assert stage(f"{url}/obs.ms/table.dat")[0] == {"table.dat": b"table"}
        copy = stage(f"{url}/set")[1].outputs["data"]
        with pytest.raises(TransferError, match="FileNotFoundError"):
            stage(f"{url}/absent/deeper")
    assert described(copy, 10**9)["bin/tool"] == described(source, 10**9)["bin/tool"]
    assert ((copy / "chain").read_bytes(), (copy / "outside/table.dat").read_bytes()) == (b"rows", b"table")
    assert ((copy / "latest").is_symlink(), (copy / "outside").is_symlink()) == (serving.command == "LIST", False)


@pytest.mark.parametrize("answer", ["550 Permission denied.", "450 Busy.", "425 No data connection."])
@pytest.mark.parametrize("path", ["obs.ms", "obs.ms/ANTENNA [1]"])
def test_a_listing_that_fails_is_an_error(serving, tmp_path, answer, path):
    def listing(self, folder):
        real = getattr(FTPHandler, f"ftp_{serving.command}")
        return self.respond(answer) if folder.endswith("ANTENNA [1]") else real(self, folder)

    write_tree(tmp_path / "obs.ms", OBSERVATION)
    with (
        serving(**{f"ftp_{serving.command}": listing}) as url,
        pytest.raises(TransferError, match=r"did not list.*ANTENNA"),
    ):
        stage(f"{url}/{path}")


@pytest.mark.parametrize(("aborts", "reason"), [(True, "426"), (False, "4 bytes of 'a' came")])
def test_a_transfer_that_the_server_cuts_short_is_an_error(serving, tmp_path, aborts, reason):
    class Failing:
        name, closed, chunks = "a", False, iter(())

        def read(self, size):
            if (chunk := next(self.chunks, b"")) or not aborts:
                return chunk
            raise OSError(errno.EIO, os.strerror(errno.EIO))

        def close(self):
            pass

    class Files(AbstractedFS):
        def open(self, *_):
            (file := Failing()).chunks = iter([b"half"])
            return file

    write_tree(tmp_path, {"a": b"half and half"})
    with serving(Files) as url, pytest.raises(TransferError, match=reason):
        stage(f"{url}/a")


def test_a_file_that_grows_is_refused(serving, tmp_path):
    def grow(self, path):
        os.truncate(path, (tmp_path / "a").stat().st_size + 1)
        return FTPHandler.ftp_RETR(self, path)

    write_tree(tmp_path, {"a": b"1"})
    with serving(ftp_RETR=grow) as url, pytest.raises(TransferError, match="'a' changed while"):
        stage(f"{url}/a")
