"""The immutable graph that every reader lowers a file to, and that every method works on."""
