import secrets
from dataclasses import replace
from urllib.parse import urlsplit

from sqlalchemy import text

from serpherd_core.stores.mysql import MySQL


async def new_databases(urls):
    """The same stores' URLs, with empty databases in MongoDB and MySQL."""
    name, mysql = f"fresh_{secrets.token_hex(4)}", MySQL(urls.mysql_url)
    await mysql.write(text(f"CREATE DATABASE {name} CHARACTER SET latin1"))
    await mysql.close()

    def moved(url):
        return urlsplit(url)._replace(path=f"/{name}").geturl()

    return replace(urls, mongo_url=moved(urls.mongo_url), mysql_url=moved(urls.mysql_url))
