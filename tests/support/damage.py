"""What a disk or an operator can do to a stored file."""

DAMAGES = {
    "zeroed": lambda content: content[: len(content) // 2] + bytes(8) + content[len(content) // 2 + 8 :],
    "cut": lambda content: content[: len(content) // 3],
    "emptied": lambda content: b"",
    "missing": lambda content: None,
}


def damage(path, how="zeroed"):
    """`path` is a `Path`, or has its methods."""
    before = path.read_bytes()
    after = DAMAGES[how](before)
    assert after != before
    path.unlink() if after is None else path.write_bytes(after)
