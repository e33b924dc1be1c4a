"""Workers. Each is an RQ process without torch, and one child process that loads models and computes."""
