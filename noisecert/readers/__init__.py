"""Files to networks and arrays. Nothing in a file is ever executed."""
