"""The web page, and the bundled examples that it offers. They need no key."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from noisecert.errors import NotFoundError
from noisecert.example import EXAMPLE_MODELS, example_inputs, example_model
from noisecert.methods import AUTO, AUTOMATIC, BEST, METHODS
from noisecert.methods.best.choice import DEFAULT_SECONDS
from noisecert.noise import LAWS
from noisecert.noise.law import Law
from noisecert.properties import TARGETS
from noisecert.schemas import grounds
from noisecert.schemas.request import CertifyOptions, Noise
from noisecert.schemas.wording import event_of
from noisecert_service.routes.page_options import option_choices
from noisecert_service.routes.parameters import TheSettings

router = APIRouter(include_in_schema=False)
FOLDER = Path(__file__).parents[1] / "page"
# A report that the page opens inherits this, and has its styles inline.
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; base-uri 'none'"
_templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True)


@router.get("/")
def get_page(settings: TheSettings) -> HTMLResponse:
    text = _templates.get_template("index.html").render(
        needs_key=bool(settings.api_keys),
        option_choices=option_choices(),
        defaults=CertifyOptions(),
        laws={name: law for name, law in LAWS.items() if _can_be_typed(law)},
        noise_fields=Noise.model_fields,
        events={name: event_of(name, None) for name in TARGETS},
        methods=_method_choices(),
        best_seconds=f"{DEFAULT_SECONDS:g}",
    )
    return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"})


def _can_be_typed(law: Law) -> bool:
    """Whether the page can ask for all that the law needs. It has fields for single numbers alone."""
    return all(isinstance(example, float | int) for example in law.parameters.values())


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


@router.get("/examples/{name}")
def get_example(name: str) -> FileResponse:
    files = {path.name: path for path in (example_inputs(), *map(example_model, EXAMPLE_MODELS))}
    if name not in files:
        raise NotFoundError(f"the examples are {', '.join(files)}")
    return FileResponse(files[name], filename=name)
