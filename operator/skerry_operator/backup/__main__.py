"""Saves a release to standard output, or restores one from standard input."""

import argparse
import asyncio
import os
import sys
import tarfile

from skerry_buffer import IMPORTS, PRODUCTS, Buffer
from skerry_buffer.files import CHUNK
from skerry_buffer.freezing import BackupFault, freeze, workspace
from skerry_config_db import Fenced, Lease, Unavailable, keys
from skerry_config_db.etcd import EtcdStore
from skerry_engines.encryption import Cipher
from skerry_operator.backup import archive, records
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.kubernetes.client import ApiError, Kube
from skerry_operator.kubernetes.settings import Settings


class Release:
    """The leader's lease is taken for a few seconds, so that no controller acts meanwhile. Engines keep running."""

    def __init__(self, settings: Settings) -> None:
        self._store, self._kube = EtcdStore.from_environment(os.environ), Kube(settings.namespace)
        self._buffer = Buffer(settings.buffer, mounted=True)
        self._record_store = RecordStore(self._store, self._buffer, Cipher(lambda: settings.encryption_key))
        self._holder = f"backup {settings.pod_ip}"

    async def save(self, leave_out: list[str]) -> str:
        with workspace(self._buffer) as frozen:
            lease = await self._pause()
            saved = await records.save(self._record_store, self._kube)
            await asyncio.to_thread(freeze, self._buffer, frozen, with_imports=IMPORTS not in leave_out)
            if not lease.held:
                raise BackupFault("the operator went on before all was noted; try again")
            await lease.release()
            # Products never change once they are whole, and may lie on another claim, where no link reaches.
            folders = [*sorted(frozen.iterdir()), *([] if PRODUCTS in leave_out else [self._buffer.root / PRODUCTS])]
            archive.write(sys.stdout.buffer, saved.model_dump_json().encode(), folders)
        return f"Saved {saved}."

    async def restore(self) -> str:
        await records.check_is_new(self._store, self._kube)
        saved = archive.read(sys.stdin.buffer, self._buffer.root, records.Records.model_validate_json)
        self._kube.lease = lease = await self._pause()
        await records.check_is_new(self._store, self._kube)
        cancelled = await records.restore(saved, self._record_store, self._kube, lease)
        notes = [f"{name} is cancelled, as its queues or claims were not saved: rerun it." for name in cancelled]
        return "\n".join([f"Restored {saved}.", *notes])

    async def close(self) -> None:
        await self._store.close()
        await self._kube.close()

    async def _pause(self) -> Lease:
        return await self._store.seize(keys.LEADER, self._holder)


async def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m skerry_operator.backup", description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    save = verbs.add_parser("save", help="write a tar archive to standard output")
    save.add_argument("--leave-out", nargs="+", choices=[IMPORTS, PRODUCTS], default=[], help="to be copied otherwise")
    verbs.add_parser("restore", help="read one from standard input, into a new install")
    asked = parser.parse_args()
    if sys.stdout.isatty():
        parser.error("a terminal would garble the archive: run `kubectl exec` without -t")
    release = Release(Settings.from_environment(os.environ))
    try:
        print(await (release.save(asked.leave_out) if asked.verb == "save" else release.restore()), file=sys.stderr)
    except (BackupFault, ApiError, Fenced, Unavailable, OSError, tarfile.TarError, ValueError) as fault:
        print(f"Cannot {asked.verb}: {fault}", file=sys.stderr)
        return 1
    finally:
        await release.close()
        # `kubectl exec` would wait for ever for input that nobody reads.
        while asked.verb == "restore" and sys.stdin.buffer.read(CHUNK):
            pass
    return 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
