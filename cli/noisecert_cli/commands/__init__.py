"""The subcommands, and the flags that they share."""
