"""Files that clients send, as the body or as a form upload."""

import codecs
import re
from typing import Any

from charset_normalizer import from_bytes
from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from serpherd.web.bodies import MIB, read_body
from serpherd.web.problems import invalid

UPLOAD_LIMIT = 20 * MIB
ROW_LIMIT = 100_000
WESTERN = re.compile(r"[\t-~\xa0À-ÏÑ-Üß-ïñ-üŒœ¡¿«»£€°®™©‘’“”„–—…]*")

_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
_CONTENT = {"text/plain": {"schema": {"type": "string"}}, "multipart/form-data": {"schema": _FORM}}
TAKES_A_FILE: dict[str, Any] = {"requestBody": {"required": True, "content": _CONTENT}}


async def read_upload(request: Request) -> bytes:
    body = await read_body(request, UPLOAD_LIMIT)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return body

    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, replay).form(max_part_size=UPLOAD_LIMIT) as form:
        parts = [part for _, part in form.multi_items()]
        if len(parts) != 1:
            raise invalid(("file", "send exactly one file, and any options in the query string"))
        return await parts[0].read() if isinstance(parts[0], UploadFile) else parts[0].encode()


def decode_text(content: bytes) -> str:
    """UTF-8, UTF-16, Windows-1252 as Excel saves it, or what the text's language points to."""
    try:
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return content.decode("utf-16")
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeError:
        pass
    # On a short text the detector takes Windows-1252 for almost anything else.
    western = from_bytes(content, cp_isolation=["cp1252"]).best()
    if western and WESTERN.fullmatch(str(western)):
        return str(western)
    best = from_bytes(content).best()
    if best and (best.coherence or b"\0" in content):
        return str(best)
    raise invalid(("file", "is in an encoding that cannot be told for sure; save it as UTF-8"))
