"""From a page's bytes to its text, when the declared encoding may be missing or wrong."""

import codecs
import re

from charset_normalizer import from_bytes

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
DECLARATION = re.compile(
    rb"""<(?:meta[^>]+?charset|\?xml[^>]+?encoding)\s*=\s*["']?\s*([\w-]+)""", re.IGNORECASE
)
# Python also knows codecs such as punycode and unicode_escape, which no page may choose.
WEB_CODECS = re.compile(r"cp\d|iso8859|iso2022|koi8|euc|gb|big5|mac|tis|utf-16")
# Browsers read these labels as the larger encoding that their authors really used.
SUPERSETS = {
    **dict.fromkeys(("iso-8859-1", "latin1"), "cp1252"),
    **dict.fromkeys(("shift_jis", "shift-jis", "x-sjis", "sjis", "windows-31j"), "cp932"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("euc-kr", "ks_c_5601-1987"), "cp949"),
    **dict.fromkeys(("tis-620", "windows-874"), "cp874"),
}


def decode(body: bytes, header_charset: str | None = None) -> str:
    for mark, name in BYTE_ORDER_MARKS.items():
        if body.startswith(mark):
            return body.decode(name, "replace")
    in_page = DECLARATION.search(body[:4096])
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    label = in_page[1].decode() if in_page and b"utf-16" not in in_page[1].lower() else None
    declared = _codec(header_charset) or _codec(label)

    # Other encodings seldom form UTF-8 sequences by chance, so enough of these outweigh a label.
    as_utf8 = body.decode("utf-8", "replace")
    damaged = as_utf8.count("\ufffd")
    sound = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - damaged
    if declared:
        return as_utf8 if sound > 4 * damaged else body.decode(declared, "replace")
    return as_utf8 if sound >= damaged else body.decode(_guess(body), "replace")


def _codec(label: str | None) -> str | None:
    """None for UTF-8 too, which is judged by the bytes."""
    label = (label or "").strip().lower()
    try:
        name = codecs.lookup(SUPERSETS.get(label, label)).name
    except (LookupError, ValueError):
        return None
    return name if WEB_CODECS.match(name) else None


def _guess(body: bytes) -> str:
    """Judged on the text without markup. A tie goes to windows-1252, as in browsers."""
    words = [part for part in re.split(rb"[<>]", body) if not part.isascii()]
    guesses = from_bytes(b" ".join(words[:2000]), preemptive_behaviour=False)
    best = guesses.best()
    if best is None:
        return "cp1252"
    for guess in guesses:
        as_good = guess.chaos <= best.chaos and guess.coherence >= best.coherence - 0.1
        if as_good and "cp1252" in guess.could_be_from_charset:
            return "cp1252"
    return best.encoding
