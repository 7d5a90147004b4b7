"""The web application."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from kgweave.errors import InputError
from kgweave.server import queries, reviewing
from kgweave.server.guard import Guard, refusal
from kgweave.server.served import Served

_PAGE = Path(__file__).parent / "page"


class Refusal(BaseModel):
    error: str


def create_app(folder: Path, *, device: str = "auto", token: str | None = None) -> FastAPI:
    """Load and warm the model in `folder`. Give a `token` unless only loopback is served."""
    served = Served(folder, device)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        served.close()

    app = FastAPI(
        title="kgweave",
        version=version("kgweave"),
        lifespan=lifespan,
        docs_url=None,  # both documentation pages load their scripts from the network
        redoc_url=None,
        responses={"4XX": {"model": Refusal, "description": "The request is at fault."}},
    )
    app.state.served = served
    app.add_middleware(Guard, token=token)
    for kind in (InputError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.include_router(queries.router)
    app.include_router(reviewing.router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_route("/", lambda _: FileResponse(_PAGE / "index.html"), include_in_schema=False)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
    return refusal(400, str(error))
