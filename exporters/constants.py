"""Write a constant short enough to read, and exact enough that no change to it goes unseen."""

from collections.abc import Sequence

from graphtool.ir.dialects.concealing import digest, text_digest

MAX_WHOLE_ELEMENTS = 16
MAX_WHOLE_LENGTH = 200
PREVIEW_ELEMENTS = 3


def summary(first_elements: Sequence[str], content: bytes | memoryview) -> str:
    return f"[{', '.join([*first_elements[:PREVIEW_ELEMENTS], '…'])} {digest(content)}]"


def abridged(text: str, length: int = 2000) -> str:
    """For an attribute that may hold a whole kernel."""
    if len(text) <= length:
        return text
    return f"{text[:60]}… {text_digest(text)}"
