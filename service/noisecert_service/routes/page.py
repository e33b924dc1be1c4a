"""The web page, and the bundled examples that it offers. They need no key."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from noisecert.errors import NotFoundError
from noisecert.example import EXAMPLE_MODELS, example_inputs, example_model
from noisecert_service.routes.page_offers import offers
from noisecert_service.routes.page_options import option_choices
from noisecert_service.routes.parameters import TheSettings

router = APIRouter(include_in_schema=False)
FOLDER = Path(__file__).parents[1] / "page"
# A report that the page opens inherits this, and has its styles inline.
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; base-uri 'none'"
_templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_templates.policies["json.dumps_kwargs"] = {}  # The page lists its choices in the registries' order.


@router.get("/")
def get_page(settings: TheSettings) -> HTMLResponse:
    text = _templates.get_template("index.html").render(
        needs_key=bool(settings.api_keys), offers=offers(), option_choices=option_choices()
    )
    return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"})


@router.get("/examples/{name}")
def get_example(name: str) -> FileResponse:
    files = {path.name: path for path in (example_inputs(), *map(example_model, EXAMPLE_MODELS))}
    if name not in files:
        raise NotFoundError(f"the examples are {', '.join(files)}")
    return FileResponse(files[name], filename=name)
