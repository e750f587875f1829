"""Tokens for SASL OAUTHBEARER: by OAuth's client credentials grant, or from a file."""

import base64
import json
import time
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from kafka.errors import KafkaError
from kafka.net.sasl.oauth import AbstractTokenProvider

from tagstream.posts.errors import InputError

_TIMEOUT_SECONDS = 4
_RENEWED_AFTER = 0.5  # of a token's life


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """kafka-python asks for a token at each connection, and before a session runs out."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        prefix = "sasl_oauthbearer_"
        self._given = {name.removeprefix(prefix): value for name, value in settings.items()}
        self._url = urlsplit(self._given["token_endpoint_url"])
        self._token, self._good_until = "", 0.0
        if self._url.scheme not in ("https", "http", "file") or "@" in self._url.netloc:
            raise InputError(
                "sasl.oauthbearer.token.endpoint.url must be an https, http or file URL, "
                "with no password in it"
            )
        if self._url.scheme != "file" and not {"client_id", "client_secret"} <= self._given.keys():
            raise InputError("a token endpoint needs sasl.oauthbearer.client.id and .client.secret")

    def token(self) -> str:
        try:
            if self._url.scheme == "file":
                return Path(urllib.request.url2pathname(self._url.path)).read_text().strip()
            if time.monotonic() >= self._good_until:
                self._renew()
        except (OSError, HTTPException) as error:
            cause = getattr(error, "strerror", None) or getattr(error, "reason", "no answer")
            raise KafkaError(f"no OAuth token could be had: {cause}") from None
        except (ValueError, KeyError, TypeError):
            raise KafkaError("no OAuth token could be had: the answer holds none") from None
        return self._token

    def extensions(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self._given.get("extensions", "").split(","))
        return {name.strip(): value.strip() for name, _, value in pairs if name}

    def _renew(self) -> None:
        given = self._given
        form = {"grant_type": "client_credentials"}
        if scope := given.get("scope"):
            form["scope"] = scope
        request = urllib.request.Request(self._url.geturl(), urlencode(form).encode())
        login = base64.b64encode(f"{given['client_id']}:{given['client_secret']}".encode())
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            answer = json.load(response)
        self._token = answer["access_token"]
        self._good_until = time.monotonic() + float(answer.get("expires_in", 0)) * _RENEWED_AFTER
