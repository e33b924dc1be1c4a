"""The encoding of a user's text file."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def encoding_of(content: bytes) -> str:
    # Samples of a table are nearly all digits, and lead to wrong guesses. Without them, the first that fits is taken.
    text = from_bytes(content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    assert text is not None  # Any bytes are Latin-1.
    return text.encoding
