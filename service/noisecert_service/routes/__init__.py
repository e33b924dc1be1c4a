"""The HTTP routes. A call to the store blocks, so the routes that wait make theirs in a thread."""
