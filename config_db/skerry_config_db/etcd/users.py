"""The users of the chart's etcd. It admits only clients with a certificate, whose common name is the user."""

from collections.abc import Callable
from typing import Any

from aetcd import rpc

from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.errors import Refused
from skerry_config_db.spans import under
from skerry_config_db.store import ROOT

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
