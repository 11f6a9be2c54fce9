"""Reading a list of proxies, one a line, in the forms that sellers hand out."""

import csv
import re
from urllib.parse import unquote

from pydantic import ValidationError

from serpherd.web.problems import cause_of, invalid
from serpherd_ingest.proxies.schemas import NewProxy
from serpherd_ingest.uploads import ROW_LIMIT

_SCHEME = r"(?:(?P<scheme>\w+)://)?"
_ADDRESS = r"(?P<host>\[[^\]\s]+\]|[^\s:@/,;]+):(?P<port>\d+)"
_LOGIN = r"(?P<username>[^\s:]*):(?P<password>.*)"
LOGIN_FIRST = re.compile(rf"{_SCHEME}(?:{_LOGIN}@)?{_ADDRESS}/?")
ADDRESS_FIRST = re.compile(rf"{_SCHEME}{_ADDRESS}[:@]{_LOGIN}")
HEADING = re.compile(r'["\s]*(prox(y|ies)|host|ip)( address| list)?["\s]*([,;:\t].*port.*)?', re.I)
FORMS = "use host:port, host:port:user:password or scheme://user:password@host:port"


def read_list(text: str, scheme: str) -> list[NewProxy]:
    """Every proxy, or a 422 that numbers each bad line. Quoting one might show a password."""
    proxies: list[NewProxy] = []
    errors = []
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        line = raw.strip()
        if (
            not line.strip(',;"')
            or line.startswith("#")
            or (not proxies and HEADING.fullmatch(line))
        ):
            continue
        try:
            proxies.append(NewProxy.model_validate({"scheme": scheme, **_fields(line)}))
        except ValidationError as error:
            first = error.errors()[0]
            errors.append((f"line {number}", f"its {first['loc'][0]} {cause_of(first)}"))
        except ValueError as error:
            errors.append((f"line {number}", str(error)))
        if len(proxies) + len(errors) > ROW_LIMIT:
            raise invalid(("file", "has more than the limit of 100,000 proxies"))
    if errors or not proxies:
        raise invalid(*errors or [("file", f"holds no proxy; {FORMS}")])
    return proxies


def _fields(line: str) -> dict[str, str]:
    login_first, address_first = LOGIN_FIRST.fullmatch(line), ADDRESS_FIRST.fullmatch(line)
    if login_first and address_first and not login_first["scheme"]:
        raise ValueError("can be read in two ways; write it as scheme://user:password@host:port")
    if not (match := login_first or address_first):
        return _columns(line)
    fields = {name: value for name, value in match.groupdict().items() if value}
    if match is login_first and "scheme" in fields:  # only a URL is percent-encoded
        fields |= {
            name: unquote(fields[name]) for name in ("username", "password") if name in fields
        }
    if fields.get("scheme", "").lower() == "socks5h":
        fields["scheme"] = "socks5"
    return fields


def _columns(line: str) -> dict[str, str]:
    """A spreadsheet's row: one cell in any of the forms, or host, port, user and password."""
    separator = found[0] if (found := re.search(r"[\t,;]", line)) else ","
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    except csv.Error:
        cells = []
    while cells and not cells[-1]:
        cells.pop()
    if len(cells) == 1 and cells[0] != line:
        return _fields(cells[0])
    if len(cells) in (2, 4):
        return dict(zip(("host", "port", "username", "password"), cells, strict=False))
    raise ValueError(f"is not a proxy; {FORMS}")
