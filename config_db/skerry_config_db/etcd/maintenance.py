"""Keeps the files of etcd's members from growing without bound."""

from contextlib import suppress

from aetcd import rpc

from skerry_config_db.backoff import TryAgain
from skerry_config_db.etcd.connection import TRY_SECONDS, Connection
from skerry_config_db.etcd.errors import COMPACTED, DENIED, Refused
from skerry_config_db.store import ROOT

# A member answers nothing while it rewrites its file, so that has to be worth it.
WORTH_FREEING_BYTES = 8 * 2**20
WORK_SECONDS = 120.0


async def compact(connection: Connection) -> None:
    now = await connection.call(lambda link: link.kv.Range, rpc.RangeRequest(key=ROOT.encode(), count_only=True))
    try:
        full = bool(await _full_members(connection))
        # Each member has a file of its own. An alarm names the one that noticed, but the others are as full.
        for member in connection.to_each_member():
            try:
                with suppress(TryAgain):  # a member that is down is left until the next compaction
                    await _shrink(member, now.header.revision, always=full)
            finally:
                await member.close()
        # If it is still full, the next write raises the alarm again.
        for member_id in await _full_members(connection) if full else ():
            disarm = rpc.AlarmRequest(action=rpc.AlarmRequest.DEACTIVATE, memberID=member_id, alarm=rpc.NOSPACE)
            await connection.call(lambda link: link.maintenance.Alarm, disarm)
    except Refused as refusal:
        # An etcd that we share is for its administrator to maintain.
        if DENIED not in refusal.reason:
            raise


async def _full_members(connection: Connection) -> list[int]:
    answer = await connection.call(lambda link: link.maintenance.Alarm, rpc.AlarmRequest(action=rpc.AlarmRequest.GET))
    return [alarm.memberID for alarm in answer.alarms if alarm.alarm == rpc.NOSPACE]


async def _shrink(member: Connection, revision: int, *, always: bool) -> None:
    try:
        # One request compacts them all, but waits only for the member that it is sent to.
        async with member.link() as link:
            request = rpc.CompactionRequest(revision=revision, physical=True)
            await link.kv.Compact(request, metadata=link.metadata, timeout=WORK_SECONDS)
    except Refused as refusal:
        if COMPACTED not in refusal.reason:
            raise
    async with member.link() as link:
        status = await link.maintenance.Status(rpc.StatusRequest(), metadata=link.metadata, timeout=TRY_SECONDS)
        if always or status.dbSize - status.dbSizeInUse > max(WORTH_FREEING_BYTES, status.dbSizeInUse):
            await link.maintenance.Defragment(rpc.DefragmentRequest(), metadata=link.metadata, timeout=WORK_SECONDS)
