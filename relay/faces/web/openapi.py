"""The OpenAPI document, drawn from the models that check the requests."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from relay import __version__
from relay.operations.context import Face
from relay.operations.models import LocalOnly
from relay.operations.registry import Operation, offered_to
from relay.runtime import Runtime

LONGEST_KEY = 255

_SCHEMAS = "#/components/schemas/"
_FAILURES = {
    "400": "The request is wrong, and nothing was stored.",
    "401": "The token is missing or wrong.",
    "403": "The Host or the Origin is not this server's.",
    "409": "A wait ran out. What was waited for may still happen.",
    "413": "The request is over 1 MiB.",
    "502": "Telegram did not take the request.",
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


def document(rt: Runtime) -> dict[str, Any]:
    operations = offered_to(rt, Face.HTTP)
    models: list[type[BaseModel]] = [Failure, Alive, *(each.result for each in operations)]
    models += [each.request for each in operations if each.http and each.http.method == "POST"]
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}"
    )
    alive = {"200": _content(Alive, "The server is up."), "403": _failures()["403"]}
    paths = {"/healthz": {"get": {"operationId": "healthz", "security": [], "responses": alive}}}
    for each in operations:
        assert each.http is not None
        paths[each.http.path] = (_post if each.http.method == "POST" else _get)(each)
        for name, field in each.request.model_fields.items():
            if LocalOnly in field.metadata:
                schemas["$defs"][each.request.__name__]["properties"].pop(name, None)
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "relay", "version": __version__},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"bearer": token, "orders": token},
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
    for_producers = operation.http and operation.http.for_producers
    return {
        "security": [{"bearer" if for_producers else "orders": []}],
        "operationId": operation.name.partition(".")[2],
        "summary": operation.description.partition("\n")[0],
        "responses": {"200": _content(operation.result, "Done."), **_failures()},
    }


def _failures() -> dict[str, Any]:
    return {status: _content(Failure, meaning) for status, meaning in _FAILURES.items()}


def _content(model: type[BaseModel], description: str) -> dict[str, Any]:
    schema = {"$ref": _SCHEMAS + model.__name__}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
