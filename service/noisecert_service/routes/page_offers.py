"""What the page's form offers. It comes from the registries, so a new noise, property or method appears by itself."""

from typing import Any

from noisecert.methods import AUTO, AUTOMATIC, BEST, METHODS
from noisecert.methods.best.choice import DEFAULT_SECONDS
from noisecert.noise import LAWS
from noisecert.properties import KINDS, TARGETS
from noisecert.readers.data.vnnlib import HAS_BOXES
from noisecert.schemas import grounds
from noisecert.schemas.request import CertifyOptions, Noise
from noisecert.schemas.wording import event_of


def offers() -> dict[str, Any]:
    return {
        "defaults": CertifyOptions().model_dump(mode="json"),
        "laws": {
            name: {"title": f"{law.words.explanation} ({law.words.adjective})", "fields": law.fields}
            for name, law in LAWS.items()
        },
        "parameters": {
            name: {"example": example, "description": Noise.model_fields[name].description}
            for law in LAWS.values()
            for name, example in law.parameters.items()
            if isinstance(example, float | int)
        },
        "targets": {name: _target(name) for name in TARGETS},
        "kinds": {
            name: {
                "is_about_values": kind.is_about_values,
                "fields": [field for field in kind.model_fields if field != "kind"],
            }
            for name, kind in KINDS.items()
        },
        "methods": [dict(zip(("names", "title", "explanation"), each, strict=True)) for each in _method_choices()],
        "best": {"name": BEST, "seconds": DEFAULT_SECONDS},
        "note_of_boxes": HAS_BOXES,
    }


def _target(name: str) -> dict[str, str]:
    event = event_of(name, None)
    return {"title": event.happens, "explanation": " ".join(event.limits)}


def _method_choices() -> list[tuple[str, str, str]]:
    """Gives each choice's methods, its title and its explanation. The first choice is the default."""
    explanations = grounds.explanations()
    certifying = [
        name for name, method in METHODS.items() if grounds.can_certify(method.guarantee) and not method.is_last_resort
    ]
    return [
        (BEST, f"the strongest answer ({BEST})", explanations[BEST]),
        (AUTO, f"a proof beside sampling ({AUTO})", f"Gives each input a row from {' and one from '.join(AUTOMATIC)}."),
        *(
            (name, f"{name} ({grounds.in_words(method.guarantee)})", method.explanation)
            for name, method in METHODS.items()
        ),
        (
            " ".join(certifying),
            "all the quick ones that certify, to compare them",
            f"Gives a row from each of {', '.join(certifying)}.",
        ),
    ]
