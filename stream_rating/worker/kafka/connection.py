"""The connection settings that all our Kafka clients share, and the handling of a failed first connection."""

import asyncio
import inspect
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider

from stream_rating.config import Deployment, load_function
from stream_rating.contract.errors import RatingError
from stream_rating.worker.kafka.clients import Admin

REQUEST_S = 5  # with aiokafka's 40, one hung broker stops every shard for minutes


def client_options(deployment: Deployment) -> dict[str, Any]:
    tls = bool(deployment.tls or deployment.tls_ca or deployment.tls_cert)
    options: dict[str, Any] = {
        "bootstrap_servers": deployment.servers,
        "client_id": deployment.app_id,
        "request_timeout_ms": REQUEST_S * 1000,
        "security_protocol": ("SASL_" if deployment.sasl_mechanism else "") + ("SSL" if tls else "PLAINTEXT"),
        "ssl_context": _tls_context(deployment) if tls else None,
    }
    if deployment.sasl_mechanism:
        options["sasl_mechanism"] = deployment.sasl_mechanism
        options["sasl_plain_username"] = deployment.sasl_username
        options["sasl_plain_password"] = deployment.secret("sasl_password")
    if deployment.oauth_token:
        options["sasl_oauth_token_provider"] = _Tokens(load_function(deployment.oauth_token))
    return options


def _tls_context(deployment: Deployment) -> ssl.SSLContext:
    files = "tls_ca"
    try:
        context = ssl.create_default_context(cafile=deployment.tls_ca)
        if deployment.tls_cert:
            files = "tls_cert with tls_key and its password"
            # Never None, at which OpenSSL would ask the terminal.
            context.load_cert_chain(
                deployment.tls_cert, deployment.tls_key, deployment.secret("tls_key_password") or ""
            )
    except OSError as error:
        raise RatingError(f"Cannot use {files}: {error.strerror}.") from None
    return context


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gets an OAuth token for each new connection from the user's function, which may be plain or async."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._function)
            token = await token if inspect.isawaitable(token) else token
        except Exception as error:  # its text may hold a secret
            raise ConnectionError(f"the oauth_token function raised {type(error).__name__}") from None
        if not isinstance(token, str):
            raise ConnectionError("the oauth_token function did not return text")
        return token


class _Complaints(logging.Handler):
    """A log handler that keeps aiokafka's last connection error, which aiokafka reports nowhere else."""

    last = "no reason was given"

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, tuple) and record.args and isinstance(cause := record.args[-1], Exception):
            self.last = str(cause) or type(cause).__name__


@asynccontextmanager
async def connected(deployment: Deployment, options: Mapping[str, Any]) -> AsyncIterator[Admin]:
    """The first connection, and the one place where a failure to reach Kafka becomes one clear line."""
    admin, complaints, logger = Admin(**options), _Complaints(), logging.getLogger("aiokafka")
    try:
        logger.addHandler(complaints)
        logger.propagate = False
        try:
            await admin.start()
        except errors.KafkaError:
            raise RatingError(
                f"Cannot connect to Kafka at {deployment.broker} over {options['security_protocol']}: "
                f"{complaints.last}. Check the address, and the TLS and SASL settings."
            ) from None
        finally:
            logger.removeHandler(complaints)
            logger.propagate = True
        yield admin
    except errors.KafkaError as error:
        raise RatingError(f"Kafka at {deployment.broker} failed: {error}.") from None
    finally:
        await admin.close()
