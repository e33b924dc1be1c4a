"""Noise draws, and what can be learnt from them."""
