"""Turns a page's bytes into text, as a browser would."""

from w3lib.encoding import html_to_unicode


def decode(body: bytes, header_charset: str | None = None) -> str:
    return html_to_unicode(header_charset and f"charset={header_charset}", body)[1]
