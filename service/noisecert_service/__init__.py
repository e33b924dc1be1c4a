"""The HTTP service and its store. It never parses a model, never computes, and imports no torch."""
