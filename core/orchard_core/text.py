"""Bytes to text, for the files that people bring. A node never imports this."""

import chardet

# Left to choose freely, the library takes a lone "°F" in a file of numbers for Chinese.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def decode_text(content: bytes) -> str | None:
    """None if the bytes are no text."""
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    return content.decode(found["encoding"], errors="replace") if found["encoding"] else None
