"""Requests, rows and jobs, as HTTP, Python and the command line share them. Nothing here imports torch."""
