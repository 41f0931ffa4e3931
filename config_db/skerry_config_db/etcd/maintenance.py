"""Keeps etcd's file from growing without bound."""

from aetcd import rpc

from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.errors import COMPACTED, DENIED, Refused
from skerry_config_db.store import ROOT

# A member answers nothing while it rewrites its file, so that has to be worth it.
WORTH_FREEING_BYTES = 8 * 2**20
TRY_SECONDS = 120.0


async def compact(connection: Connection) -> None:
    now = await connection.call(lambda link: link.kv.Range, rpc.RangeRequest(key=ROOT.encode(), count_only=True))
    request = rpc.CompactionRequest(revision=now.header.revision, physical=True)
    try:
        try:
            await connection.call(lambda link: link.kv.Compact, request, TRY_SECONDS)
        except Refused as refusal:
            if COMPACTED not in refusal.reason:
                raise
        await connection.persist(_free_space, TRY_SECONDS)
    except Refused as refusal:
        # An etcd that we share is for its administrator to maintain.
        if DENIED not in refusal.reason:
            raise


async def _free_space(link: Link) -> None:
    status = await link.maintenance.Status(rpc.StatusRequest(), metadata=link.metadata)
    alarms = await link.maintenance.Alarm(rpc.AlarmRequest(action=rpc.AlarmRequest.GET), metadata=link.metadata)
    full = any(alarm.alarm == rpc.NOSPACE and alarm.memberID == status.header.member_id for alarm in alarms.alarms)
    if full or status.dbSize - status.dbSizeInUse > max(WORTH_FREEING_BYTES, status.dbSizeInUse):
        await link.maintenance.Defragment(rpc.DefragmentRequest(), metadata=link.metadata)
    if full:
        # If it is still full, the next write raises the alarm again.
        disarm = rpc.AlarmRequest(
            action=rpc.AlarmRequest.DEACTIVATE, memberID=status.header.member_id, alarm=rpc.NOSPACE
        )
        await link.maintenance.Alarm(disarm, metadata=link.metadata)
