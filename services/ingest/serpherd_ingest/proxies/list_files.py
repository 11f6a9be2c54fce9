"""Reading a list of proxies, one a line, in the forms that sellers hand out."""

import csv
import re
from collections.abc import Sequence
from urllib.parse import unquote

from pydantic import ValidationError

from serpherd_core.web.problems import cause_of, invalid
from serpherd_ingest.files.uploads import ROW_LIMIT
from serpherd_ingest.proxies.schemas import NewProxy

_SCHEME = r"(?:(?P<scheme>\w+)://)?"
_ADDRESS = r"(?P<host>\[[^\]\s]+\]|[^\s:@/,;]+):(?P<port>\d+)"
_LOGIN = r"(?P<username>[^\s:]*):(?P<password>.*)"
LOGIN_FIRST = re.compile(rf"{_SCHEME}(?:{_LOGIN}@)?{_ADDRESS}/?")
ADDRESS_FIRST = re.compile(rf"{_SCHEME}{_ADDRESS}[:@]{_LOGIN}")
TITLE = re.compile(r'["\s]*(prox(y|ies)|host|ip)( address| list)?["\s]*|sep=.', re.IGNORECASE)
HEADINGS = {
    **dict.fromkeys(("host", "ip", "ip address", "address", "proxy", "proxy address"), "host"),
    **dict.fromkeys(("username", "user", "login"), "username"),
    **dict.fromkeys(("password", "pass"), "password"),
    **dict.fromkeys(("scheme", "protocol"), "scheme"),
    "port": "port",
}
USUAL_COLUMNS = ("host", "port", "username", "password")
FORMS = "use host:port, host:port:user:password or scheme://user:password@host:port"


def read_list(text: str, scheme: str) -> list[NewProxy]:
    """Every proxy, or a 422 that numbers each bad line. Quoting one might show a password."""
    proxies: list[NewProxy] = []
    errors: list[tuple[str, str]] = []
    columns: list[str] = []
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        line = raw.strip()
        if not line.strip(',;"') or line.startswith(("#", "```")):
            continue
        if not proxies:
            named = [HEADINGS.get(cell.lower(), "") for cell in _cells(line, r"[\t,;:]")]
            if {"host", "port"} <= set(named):
                columns = named
                errors.clear()  # what stood above it was a title
                continue
            if TITLE.fullmatch(line):
                continue
        try:
            fields = {"scheme": scheme, **_fields(line, columns)}
            proxies.append(NewProxy.model_validate(fields))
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


def _fields(line: str, columns: Sequence[str] = ()) -> dict[str, str]:
    login_first, address_first = LOGIN_FIRST.fullmatch(line), ADDRESS_FIRST.fullmatch(line)
    if login_first and address_first and not login_first["scheme"]:
        raise ValueError("can be read in two ways; write it as scheme://user:password@host:port")
    if not (match := login_first or address_first):
        return _row(line, columns)
    fields = {name: value for name, value in match.groupdict().items() if value}
    if match is login_first and "scheme" in fields:  # only a URL is percent-encoded
        fields |= {
            name: unquote(fields[name]) for name in ("username", "password") if name in fields
        }
    if fields.get("scheme", "").lower() == "socks5h":
        fields["scheme"] = "socks5"
    return fields


def _row(line: str, columns: Sequence[str]) -> dict[str, str]:
    """A spreadsheet's row: one cell in any of the forms, or a cell for each column."""
    cells = _cells(line, r"[\t,;]")
    if len(cells) == 1 and cells[0] != line:
        return _fields(cells[0])
    if not (1 < len(cells) <= len(columns) if columns else len(cells) in (2, 4)):
        raise ValueError(f"is not a proxy; {FORMS}")
    named = zip(columns or USUAL_COLUMNS, cells, strict=False)
    return {name: cell for name, cell in named if name and cell}


def _cells(line: str, separators: str) -> list[str]:
    separator = found[0] if (found := re.search(separators, line)) else ","
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    except csv.Error:
        return []
    while cells and not cells[-1]:
        cells.pop()
    return cells
