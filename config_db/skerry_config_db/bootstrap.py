"""Sets up the users of the chart's etcd: `python -m skerry_config_db.bootstrap`. Running it again changes nothing."""

import asyncio
import os
import sys

from skerry_config_db.etcd.connection import Connection
from skerry_config_db.etcd.settings import Settings
from skerry_config_db.etcd.users import ADMINISTRATOR, READER, bootstrap
from skerry_config_db.store import Unavailable


async def main() -> None:
    settings = Settings.from_environment(os.environ)
    if settings.cert is None:
        raise Unavailable(f"Set SKERRY_ETCD_CERT to the certificate of {ADMINISTRATOR}, or nobody could get back in.")
    connection = Connection(settings)
    work = asyncio.create_task(bootstrap(connection))
    try:
        while not (await asyncio.wait([work], timeout=5))[0]:
            print(connection.backoff.outage or "Waiting for etcd.", file=sys.stderr)
        await work
    finally:
        await connection.close()
    print(f"etcd has the users {ADMINISTRATOR} and {READER}, and checks their rights.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except Unavailable as error:
        sys.exit(str(error))
