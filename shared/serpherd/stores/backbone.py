"""The stores of one process, opened together. Nothing connects before the first use."""

from typing import Self

from serpherd.outages import is_outage
from serpherd.settings import Settings
from serpherd.stores.bus import Bus
from serpherd.stores.cache import Cache
from serpherd.stores.eventlog import EventLog
from serpherd.stores.mongo import Mongo
from serpherd.stores.mysql import MySQL
from serpherd.stores.notices import Notices
from serpherd.vault import Vault


class Backbone:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.vault = Vault(settings.secret_key)
        self.mongo = Mongo(settings.mongo_url)
        self.mysql = MySQL(settings.mysql_url)
        self.cache = Cache(settings.redis_url, settings.cache_seconds)
        self.bus = Bus(settings.amqp_url)
        self.log = EventLog(self.mongo, self.bus, settings)
        self.notices = Notices(self.mongo)

    async def __aenter__(self) -> Self:
        try:
            await self.mongo.ping()  # starts the driver's monitor, which `Mongo.require` asks
        except Exception as error:
            if not is_outage(error):
                raise
        await self.bus.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.bus.__aexit__()
        await self.cache.redis.aclose()
        await self.mysql.close()
        self.mongo.client.close()
