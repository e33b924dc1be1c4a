"""Workers. Each is an RQ process without torch, with a few child processes that load models and compute."""
