"""The routes of the service, and the checks that a request passes before it reaches the model."""

import ipaddress
import json
import secrets
import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
)

from seesaw.api.online import Online
from seesaw.errors import SeesawError
from seesaw.service.journal import Journal

MOST_BYTES, MOST_ROWS, _MOST_COLUMNS, _MOST_TOP = 10_000_000, 10_000, 2000, 1000
_Cell = StrictStr | StrictInt | StrictFloat | StrictBool | list[StrictStr | StrictInt] | None


class Rows(BaseModel):
    """Some rows, each with the columns that the model was trained on."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    rows: list[dict[str, _Cell]] = Field(min_length=1, max_length=MOST_ROWS)
    table: str | None = Field(None, description="The rows' table, if a database has several.")


class Question(Rows):
    top: int | None = Field(None, ge=1, le=_MOST_TOP, description="The most items or reasons.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _admit(request: Request, token: str | None) -> None:
    if token:
        given = request.headers.get("authorization", "").encode("latin-1")
        if not secrets.compare_digest(given, f"Bearer {token}".encode()):
            detail = "Send the header Authorization: Bearer TOKEN."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    # A web page could otherwise reach it, under a name of its own that leads here.
    elif not is_loopback(_host_of(request)):
        raise HTTPException(403, "Without a token, this answers only as localhost or 127.0.0.1.")


def _host_of(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


async def _body(request: Request, kind: type[Rows]) -> Any:
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"Send at most {MOST_BYTES:,} bytes at a time.")
    try:
        asked = kind.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:3])) or "the body"
        raise HTTPException(
            413 if first["type"] == "too_long" else 422, f"In {place}: {first['msg']}."
        ) from None
    if len({name for row in asked.rows for name in row}) > _MOST_COLUMNS:
        raise HTTPException(413, f"Send at most {_MOST_COLUMNS:,} columns.")
    return asked


def make_app(live: Online, journal: Journal, token: str | None) -> FastAPI:
    """Return the application. It takes one request at a time, in the order in which they came."""
    app = FastAPI(title="Seesaw", summary="Predictions for single rows.", redoc_url=None)

    def route(path: str, kind: type[Rows]) -> Callable[[Callable[[Any], str]], None]:
        def register(answer: Callable[[Any], str]) -> None:
            async def endpoint(request: Request) -> Response:
                _admit(request, token)
                return Response(answer(await _body(request, kind)), media_type="application/json")

            content = {"application/json": {"schema": kind.model_json_schema()}}
            extra = {"requestBody": {"required": True, "content": content}} | secured
            app.post(path, name=answer.__name__, description=answer.__doc__, openapi_extra=extra)(
                endpoint
            )

        return register

    secured: dict[str, Any] = {"security": [{"token": []}]} if token else {}

    @route("/predict", Question)
    def predict(asked: Question) -> str:
        """Give the predictions of these rows, and keep none of them."""
        table = live.predict(asked.rows, table=asked.table, top=asked.top)
        return f'{{"predictions":{table.write_json()}}}'

    @route("/append", Rows)
    def append(asked: Rows) -> str:
        """Add events, or labels that have arrived. They are on the disk before this answers."""
        live._append(
            asked.rows, asked.table, record=partial(journal.record, asked.rows, asked.table)
        )
        return json.dumps({"appended": len(asked.rows), "size": live.size})

    @route("/explain", Question)
    def explain(asked: Question) -> str:
        """Give the reasons for one row's prediction."""
        return json.dumps(live.explain(asked.rows, table=asked.table, top=asked.top or 10).summary)

    @app.get("/health", openapi_extra=secured)
    async def health(request: Request) -> dict[str, Any]:
        """Say that it runs, and how many rows it holds."""
        _admit(request, token)
        return {"status": "ok", "size": live.size}

    app.add_exception_handler(SeesawError, _answering(422, "{error}"))
    app.add_exception_handler(sqlite3.Error, _answering(507, "The rows were not kept: {error}."))
    app.openapi()["components"] = {
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}
    }
    return app


def _answering(status: int, template: str) -> Callable[[Request, Exception], Awaitable[Response]]:
    async def handler(request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": template.format(error=error)}, status)

    return handler
