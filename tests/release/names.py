"""The names of `tests.support.interface`, with every method's arguments and every field of every body."""

import inspect

import noisecert
from tests.support import interface


def method_names():
    for name in noisecert.__all__:
        if not inspect.isclass(kind := getattr(noisecert, name)):
            continue
        yield from (f"python {name} is a {base.__name__}" for base in kind.__mro__[1:] if issubclass(base, Exception))
        for owner in (each for each in kind.__mro__ if each.__module__.startswith("noisecert")):
            for method, member in vars(owner).items():
                is_public = not method.startswith("_") or (method == "__init__" and name in ("Client", "Dataset"))
                if is_public and inspect.isfunction(member):
                    for place, each in enumerate(inspect.signature(member).parameters.values()):
                        position = f"{place}: " * (each.kind == each.POSITIONAL_OR_KEYWORD)
                        yield f"python {name}.{method}({position}{each.name})"


def body_names(openapi):
    for name, schema in openapi["components"]["schemas"].items():
        yield from (f"body {name.partition('-')[0]}.{field}" for field in schema.get("properties", []))


def names(openapi):
    return {*interface.names(openapi), *method_names(), *body_names(openapi)}
