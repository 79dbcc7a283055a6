"""Settings from flags, then `STREAM_RATING_*` variables, then a TOML file, in that order of precedence."""

import importlib
import os
import sys
import tomllib
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from stream_rating.contract.errors import RatingError, Refused, quoted
from stream_rating.contract.ids_and_times import EPOCH, as_time
from stream_rating.contract.settings import GivenModels, Hints, Model, Models, validated

DEFAULT_PARTITIONS = 4
_Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
_AppId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")]
_Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
_Origin = Annotated[str, Field(pattern=r"^(\*|https?://[^/\s]+)$")]
_Extensions = dict[Annotated[str, Field(pattern=r"^[A-Za-z]+$")], Annotated[str, Field(pattern=r"^[ -~]+$")]]


def _moment(value: object) -> datetime | None:
    try:
        return None if value is None else as_time(value.isoformat() if isinstance(value, date) else value)
    except Refused:
        raise ValueError("give ISO 8601, such as 2026-01-05T12:00:00Z, or Unix seconds") from None


def _listed(value: object) -> object:
    return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value


def _pairs(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not all("=" in each for each in value.split(",")):
        raise ValueError("give NAME=VALUE pairs, with commas between them")
    return dict(each.strip().split("=", 1) for each in value.split(","))


def moment_of(text: str, flag: str) -> datetime:
    try:
        return _moment(text) or EPOCH
    except ValueError as error:
        raise RatingError(f"Check {flag}: {error}.") from None


class Deployment(BaseSettings):
    """Where a worker runs. docs/settings.md describes each setting."""

    model_config = SettingsConfigDict(
        env_prefix="STREAM_RATING_", env_ignore_empty=True, frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    broker: str | None = None
    app_id: _AppId = "stream-rating"
    partitions: Annotated[int, Field(ge=1, le=1024)] | None = None
    replicas: Annotated[int, Field(ge=1, le=32)] | None = None
    matches_topic: _Topic | None = None
    changes_topic: _Topic | None = None
    rejects_topic: _Topic | None = None
    ratings_topic: bool = False
    source: _Topic | None = None
    transform: str | None = None
    envelope: Literal["cloudevents", "debezium", "connect"] | None = None
    cloudevent_types: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = []
    void_deletes: bool = False
    output_format: Literal["json", "avro"] = "json"
    compression: Literal["gzip", "zstd", "lz4", "none"] = "gzip"
    schema_registry: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_password_file: Path | None = None
    schema_registry_ca: Path | None = None
    start_at: Annotated[datetime | None, BeforeValidator(_moment)] = None
    follow: _AppId | None = None
    rebuild_from: _AppId | None = None
    accept_lost_input: bool = False
    session_timeout: Annotated[float, Field(ge=1, le=300)] = 10
    request_timeout: Annotated[float, Field(ge=1, le=60)] = 5  # with aiokafka's 40, one hung broker stops every shard
    rack: str | None = None
    stuck_after: Annotated[float, Field(ge=5)] = 180
    http_host: str = "127.0.0.1"
    http_port: Annotated[int, Field(ge=0, le=65535)] | None = None
    advertised_url: Annotated[str, Field(pattern=r"^https?://[^/\s]+$")] | None = None
    http_origins: Annotated[list[_Origin], NoDecode, BeforeValidator(_listed)] = []
    http_public: bool = False
    http_token: SecretStr | None = None
    http_token_file: Path | None = None
    http_write_token: SecretStr | None = None
    http_write_token_file: Path | None = None
    database: SecretStr | None = None
    database_file: Path | None = None
    metric_pools: Annotated[int, Field(ge=0, le=10_000)] = 100
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    tls: bool = False
    tls_strict: bool | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_key_password: SecretStr | None = None
    tls_key_password_file: Path | None = None
    sasl_mechanism: Annotated[_Mechanism, BeforeValidator(lambda name: str(name).upper())] | None = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: Path | None = None
    oauth_token: str | None = None
    oauth_extensions: Annotated[_Extensions, NoDecode, BeforeValidator(_pairs)] = {}

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        for server in self.broker.split(",") if self.broker else ():
            host, _, port = server.strip().removeprefix("kafka://").rpartition(":")
            if not host or "/" in host or "@" in host or not port.isdecimal() or int(port) > 65535:
                raise ValueError("give each broker as HOST:PORT, with commas between them")
        has_password = self.sasl_password or self.sasl_password_file
        if self.sasl_mechanism is None and (self.sasl_username or has_password or self.oauth_token):
            raise ValueError("credentials need a sasl_mechanism")
        if self.sasl_mechanism == "OAUTHBEARER":
            if not self.oauth_token:
                raise ValueError("OAUTHBEARER needs oauth_token, the MODULE:FUNCTION that returns a token")
        elif self.sasl_mechanism and not (self.sasl_username and has_password):
            raise ValueError(f"{self.sasl_mechanism} needs sasl_username, and sasl_password or sasl_password_file")
        if self.cloudevent_types and self.envelope != "cloudevents":
            raise ValueError("cloudevent_types need the envelope cloudevents")
        if self.void_deletes and self.envelope != "debezium":
            raise ValueError("void_deletes needs the envelope debezium")
        if self.follow and self.rebuild_from:
            raise ValueError("give follow or rebuild_from, not both")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        if self.oauth_extensions and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("oauth_extensions need the sasl_mechanism OAUTHBEARER")
        if self.output_format == "avro" and not self.schema_registry:
            raise ValueError("Avro output needs a schema_registry")
        if "@" in (self.schema_registry or ""):
            raise ValueError("give the registry's credentials as schema_registry_username and schema_registry_password")
        return self

    def secret(self, name: str) -> str | None:
        """The setting itself, or what is in the file that `NAME_file` names."""
        if (file := getattr(self, f"{name}_file")) is None:
            return given.get_secret_value() if (given := getattr(self, name)) else None
        try:
            content = file.read_text("utf-8").rstrip("\r\n")
        except (OSError, ValueError) as error:
            raise RatingError(f"Cannot read {name}_file: {getattr(error, 'strerror', 'it is not text')}.") from None
        if not content:
            raise RatingError(f"Cannot use {name}_file: it is empty.")
        return str(content)

    @property
    def servers(self) -> list[str]:
        if not self.broker:
            raise RatingError(
                "Give a broker: --broker HOST:PORT, STREAM_RATING_BROKER, or broker in the --config file."
            )
        return [server.strip().removeprefix("kafka://") for server in self.broker.split(",")]


class _ModelFromEnvironment(BaseSettings, Model):
    model_config = SettingsConfigDict(env_prefix="STREAM_RATING_", env_ignore_empty=True, defer_build=True)

    allowed_pools: str | None = None  # with commas between the patterns


class Settings(NamedTuple):
    deployment: Deployment
    hints: Hints
    given_models: GivenModels

    @property
    def models(self) -> Models:
        """The model settings for a run that has no stored ones."""
        return self.given_models.over(None)


def load(path: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Merges the TOML file, the environment and the flags into `Settings`. A flag that is None was not given."""
    values = _read(path) if path else {}
    file_sets_model = bool(values.keys() - Deployment.model_fields.keys() - Hints.model_fields.keys())
    if defaults := os.environ.get("STREAM_RATING_DEFAULTS"):  # an image's, which must not overrule the user's file
        values = _read(Path(defaults)) | values
    for kind in (Deployment, _ModelFromEnvironment):
        values |= EnvSettingsSource(kind)()
    values |= {name: value for name, value in flags.items() if value is not None}
    deployment = {name: values.pop(name) for name in Deployment.model_fields if name in values}
    hints = {name: values.pop(name) for name in Hints.model_fields if name in values}
    given_models = GivenModels(values, are_complete=file_sets_model)
    if file_sets_model:
        given_models.over(None)  # so that a mistake in the file is reported before any work is done
    return Settings(validated(Deployment, deployment), validated(Hints, hints), given_models)


def _read(path: Path) -> dict[str, Any]:
    try:
        values = _underscored(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, RecursionError) as error:
        raise RatingError(f"Cannot read the settings in {quoted(str(path), 200)}: {error}.") from None
    if "pools" in values:
        pools = values["pools"]
        if not isinstance(pools, dict) or not all(isinstance(own, dict) for own in pools.values()):
            raise RatingError("Check the setting 'pools': give each pool a table of its own, such as [pools.blitz].")
        values["pools"] = {name: _underscored(own) for name, own in pools.items()}
    return values


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in table.items()}


def load_function(name: str) -> Callable[..., Any]:
    """The user's MODULE:FUNCTION, looked for in the working directory too."""
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        raise RatingError(f"Give {quoted(name)} as MODULE:FUNCTION.")
    if "" not in sys.path:
        sys.path.append("")
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise RatingError(f"Cannot load {quoted(name)}: {type(error).__name__}: {error}.") from None
    if not callable(function):
        raise RatingError(f"{quoted(name)} is not a function.")
    return function
