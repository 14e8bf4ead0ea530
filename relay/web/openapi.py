"""The OpenAPI document, drawn from the models that check the requests."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from relay import __version__
from relay.operations import notify
from relay.operations.base import Operation

LONGEST_KEY = 255

_SCHEMAS = "#/components/schemas/"
_FAILURES = {
    "400": "The request is wrong, and nothing was stored.",
    "401": "The token is missing or wrong.",
    "403": "The Host or the Origin is not this server's.",
    "413": "The request is over 1 MiB.",
    "503": "The database cannot be written just now. Try again.",
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat under the same key creates nothing, and gets the same ids.",
    "schema": {"type": "string", "maxLength": LONGEST_KEY},
}


class Failure(BaseModel):
    """Why a request was refused."""

    ok: Literal[False]
    error: str = Field(description="The cause and the next step.")
    field: str | None = Field(description="The field or header at fault.")


class Alive(BaseModel):
    """The server answers."""

    ok: Literal[True]


@cache
def document() -> dict[str, Any]:
    """Return the document."""
    create, recent, mail = (
        notify.notification_create,
        notify.notification_recent,
        notify.mail_ingest,
    )
    models: list[type[BaseModel]] = [Failure, Alive, create.request, mail.request]
    models += [create.result, recent.result, mail.result]
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}"
    )
    del schemas["$defs"]["Notification"]["properties"]["position"]  # It never leaves the device.
    alive = {"200": _content(Alive, "The server is up."), "403": _failures()["403"]}
    return {
        "openapi": "3.1.0",
        "info": {"title": "relay", "version": __version__},
        "security": [{"bearer": []}],
        "paths": {
            "/healthz": {"get": {"operationId": "healthz", "security": [], "responses": alive}},
            "/api/notifications/create": _post(create),
            "/api/notifications/recent": _get(recent),
            "/api/mail/ingest": _post(mail),
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _post(operation: Operation[Any, Any]) -> dict[str, Any]:
    body = _content(operation.request, "A JSON object.") | {"required": True}
    return {"post": _described(operation) | {"parameters": [_KEY], "requestBody": body}}


def _get(operation: Operation[Any, Any]) -> dict[str, Any]:
    parameters = [
        {
            "name": name,
            "in": "query",
            "description": schema["description"],
            "schema": schema.get("anyOf", [schema])[0],  # A query has no way to say null.
        }
        for name, schema in operation.request.model_json_schema()["properties"].items()
    ]
    return {"get": _described(operation) | {"parameters": parameters}}


def _described(operation: Operation[Any, Any]) -> dict[str, Any]:
    return {
        "operationId": operation.name.partition(".")[2],
        "summary": operation.description.partition("\n")[0],
        "responses": {"200": _content(operation.result, "Done."), **_failures()},
    }


def _failures() -> dict[str, Any]:
    return {status: _content(Failure, meaning) for status, meaning in _FAILURES.items()}


def _content(model: type[BaseModel], description: str) -> dict[str, Any]:
    schema = {"$ref": _SCHEMAS + model.__name__}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
