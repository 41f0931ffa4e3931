"""Sets up the users of the chart's etcd: `python -m skerry_config_db.bootstrap`. Running it again changes nothing.

That etcd admits only clients with a certificate, whose common name is the user. So neither user has a password.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

from aetcd import rpc

from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.errors import Refused
from skerry_config_db.etcd.settings import Settings
from skerry_config_db.spans import under
from skerry_config_db.store import ROOT, Unavailable

ADMINISTRATOR = "root"
READER = "reader"


async def bootstrap(connection: Connection) -> None:
    async def ensure(method: Callable[[Link], Any], request: object) -> None:
        try:
            await connection.call(method, request)
        except Refused as refusal:
            if "already exists" not in refusal.reason:
                raise

    for name in (ADMINISTRATOR, READER):
        user = rpc.AuthUserAddRequest(name=name, options=rpc.UserAddOptions(no_password=True))
        await ensure(lambda link: link.auth.UserAdd, user)
        await ensure(lambda link: link.auth.RoleAdd, rpc.AuthRoleAddRequest(name=name))
        await ensure(lambda link: link.auth.UserGrantRole, rpc.AuthUserGrantRoleRequest(user=name, role=name))
    span = under(ROOT)
    read = rpc.Permission(permType=rpc.Permission.READ, key=span.start, range_end=span.end)
    await ensure(lambda link: link.auth.RoleGrantPermission, rpc.AuthRoleGrantPermissionRequest(name=READER, perm=read))
    await ensure(lambda link: link.auth.AuthEnable, rpc.AuthEnableRequest())


async def main() -> None:
    settings = Settings.from_environment(os.environ)
    if settings.cert is None:
        raise Unavailable(f"Set SKERRY_ETCD_CERT to the certificate of {ADMINISTRATOR}, or nobody could get back in.")
    connection = Connection(settings)
    work = asyncio.create_task(bootstrap(connection))
    try:
        while not (await asyncio.wait([work], timeout=5))[0]:
            print(connection.patience.outage or "Waiting for etcd.", file=sys.stderr)
        await work
    finally:
        await connection.close()
    print(f"etcd has the users {ADMINISTRATOR} and {READER}, and checks their rights.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except Unavailable as error:
        sys.exit(str(error))
