"""The FastAPI application."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from noisecert.version import __version__
from noisecert_service.access import Keyring, OwnSiteOnly
from noisecert_service.housekeeping import housekeeping
from noisecert_service.metrics import Metrics
from noisecert_service.observing import Observing
from noisecert_service.problems import answer_errors_with_problems
from noisecert_service.routes import bounds, certify, datasets, jobs, models, operation, page, reports, results, train
from noisecert_service.routes.openapi import complete_schema
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.temporary_room import TemporaryRoom

_DESCRIPTION = """
Proves that, under random noise, a classifier's prediction changes with probability at most Q.

Upload a model with `POST /models`, send inputs to `POST /certify`, and poll the job.
`POST /plan` takes the same request, and says how long it would take.
As a multipart form, `POST /certify` takes the model's file and the inputs' files at once.
The example under `POST /certify` uses a bundled model, so it runs as it stands. [The web page](./) needs no reading.
"""


def create_app(settings: Settings | None = None) -> FastAPI:
    app = FastAPIOffline(
        title="noisecert",
        version=__version__,
        description=_DESCRIPTION,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        redoc_url=None,
        lifespan=housekeeping,
    )
    app.state.settings = settings = settings or Settings.read()
    app.state.store = Store(settings)
    app.state.keyring = Keyring(settings.keys_accepted)
    app.state.metrics = Metrics(app.state.store)
    app.add_middleware(TemporaryRoom, settings=settings)
    if not settings.api_keys:
        app.add_middleware(OwnSiteOnly, host_names=settings.host_names)
    app.add_middleware(Observing, metrics=app.state.metrics)
    for routes in (certify, jobs, results, reports, models, datasets, train, bounds, operation, page):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=page.FOLDER / "static"))
    answer_errors_with_problems(app)
    complete_schema(app)
    return app
