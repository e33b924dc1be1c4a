"""Whether an address is this machine's own. `noisecert serve` asks too, and need not import FastAPI for it."""

from ipaddress import ip_address


def is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
