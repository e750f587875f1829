"""The service's OpenAPI description."""

from functools import cache
from importlib.metadata import version
from typing import Any

from tagstream.models.base import TOP
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.stream.serving.suggester import MOST_TAGS

Schema = dict[str, Any]


def _object(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "required": required, "properties": properties}


def _list(items: Schema, about: str) -> Schema:
    return {"type": "array", "items": items, "description": about}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


_NAME = {"type": ["string", "integer"], "minLength": 1}
_TEXT = {"type": ["string", "null"]}
_NUMBERS = {"type": "object", "additionalProperties": {"type": "number"}}

_REQUEST = _object(
    ["user", "resource"],
    user=_NAME,
    resource=_NAME | {"description": "What is being tagged, such as a link or an id."},
    time={"type": ["number", "null"], "description": "Unix seconds. Without it, now."},
    text=_TEXT | {"description": "The title. Its hashtags are cut."},
    body=_TEXT,
    topics={"anyOf": [_NUMBERS, _list(_NAME, "Topics of equal weight."), {"type": "null"}]},
    top={"type": "integer", "minimum": 1, "maximum": MOST_TAGS, "default": TOP},
    reasons={"type": "boolean", "default": False},
)
_ANSWER = _object(
    ["tags", "scores"],
    tags=_list({"type": "string"}, "Best first."),
    scores=_list({"type": ["number", "null"]}, "One for each tag."),
    reasons=_list(_NUMBERS, "For each tag, what each group of signals adds to its log-odds."),
)
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The token is missing or wrong.",
    "403": "The server has no token, and the Host header is foreign.",
    "413": f"The body has over {MAX_LINE_BYTES:,} bytes.",
    "422": "A field is missing or unusable.",
    "500": "The model failed.",
    "503": "The model is still being loaded.",
}


@cache
def description() -> Schema:
    error = _json(_object(["error"], error={"type": "string"}))
    refusals = {status: {"description": cause, **error} for status, cause in _REFUSALS.items()}
    yes = {"200": {"description": "Yes.", **_json(_object(["status"], status={"const": "ok"}))}}
    predict = {
        "operationId": "predict",
        "summary": "Suggest tags for a post. Nothing is learned.",
        "security": [{}, {"token": []}],
        "requestBody": {"required": True, **_json(_REQUEST)},
        "responses": {"200": {"description": "The suggestions.", **_json(_ANSWER)}, **refusals},
    }
    health = {"operationId": "health", "summary": "Is the server alive?", "responses": yes}
    readiness = {
        "operationId": "readiness",
        "summary": "Can the model answer?",
        "description": "While it follows a stream, the answer also has `posts` and `lag`.",
        "responses": yes | {"503": refusals["503"]},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "tagstream", "version": version("tagstream")},
        "paths": {
            "/predict": {"post": predict},
            "/healthz": {"get": health},
            "/readyz": {"get": readiness},
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
