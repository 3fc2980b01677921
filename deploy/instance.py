"""Run one Aegra instance. Instances start in turn, because each creates the tables that it finds missing."""

import asyncio
import sys
import zlib

import psycopg
import uvicorn
from aegra_api.models.threads import MAX_TTL_MINUTES
from aegra_api.services.thread_ttl import get_thread_ttl_config
from aegra_api.settings import settings

LOCK = zlib.crc32(b"think-twice start-up")


class Instance(uvicorn.Server):
    async def startup(self, sockets=None):
        # PostgreSQL frees the lock when this connection closes, even if the process dies.
        connecting = psycopg.AsyncConnection.connect(settings.db.database_url_sync, autocommit=True)
        async with await connecting as database:
            # A query that waited for the lock would block the holder's CREATE INDEX CONCURRENTLY.
            while not await try_to_lock(database):
                await asyncio.sleep(0.2)
            await super().startup(sockets)


async def try_to_lock(database):
    result = await database.execute("SELECT pg_try_advisory_lock(%s)", [LOCK])
    return (await result.fetchone())[0]


def delete_expired_threads():
    """Aegra heeds a thread's own TTL only if there is a default too. This one never comes to an end."""
    if get_thread_ttl_config() is None:
        settings.thread_ttl.AEGRA_THREAD_TTL = str(MAX_TTL_MINUTES)
        get_thread_ttl_config.cache_clear()


if __name__ == "__main__":
    delete_expired_threads()
    host, port = sys.argv[1:]
    instance = Instance(uvicorn.Config("aegra_api.main:app", host=host, port=int(port)))
    instance.run()
    sys.exit(not instance.started)
