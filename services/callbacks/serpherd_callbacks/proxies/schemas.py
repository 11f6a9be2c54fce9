"""What a worker is told of its proxy."""

from pydantic import BaseModel


class Proxy(BaseModel):
    scheme: str
    host: str
    port: int
    username: str | None
    password: str | None
