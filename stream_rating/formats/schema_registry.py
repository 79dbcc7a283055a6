"""Reads records that are framed for a schema registry: a zero byte, a four-byte schema id, and then the body."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

import msgspec

from stream_rating.config import Deployment
from stream_rating.contract.errors import RatingError, Refused, TryAgain, quoted
from stream_rating.formats.column_types import from_avro, to_json, typed

try:
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.error import SchemaRegistryError
    from confluent_kafka.serialization import SerializationContext

    from stream_rating.formats.protobuf import protobuf_reader
except ImportError:
    raise RatingError("A schema registry needs the extra `registry`: pip install 'stream-rating[registry]'.") from None

FRAME_BYTES = 5
MAX_SCHEMAS = 1000  # that are kept. Past it, the oldest is fetched again when it is next needed.
MAX_IMPORTS = 200
_REQUEST_S = 10
_UNKNOWN_FOR_S = 60  # before the registry is asked again about an id that it lacked
_NO_SUCH_SCHEMA = 40403  # any other 404 may be a wrong URL, which is no fault of the record's
_Read = Callable[[bytes], bytes]
_Key = tuple[int, str, str]  # a schema's id, and the topic and the part of the record that it is used for


class SchemaRegistry:
    """Schemas are fetched in a thread. After `wait_s` without one, `as_json` raises `TryAgain`, and the fetch goes on."""

    def __init__(self, deployment: Deployment, wait_s: float = 30) -> None:
        self._deployment, self._wait_s = deployment, wait_s
        self._readers: dict[_Key, Future[_Read]] = {}
        self._unknown_until: dict[_Key, float] = {}
        self._client()  # so that wrong settings are reported at the start

    def _client(self) -> Any:
        """A new one for each schema, so that a rotated password is used."""
        given = self._deployment
        settings: dict[str, Any] = {"url": given.schema_registry, "timeout": _REQUEST_S, "max.retries": 0}
        if given.schema_registry_username:
            password = given.secret("schema_registry_password") or ""
            settings["basic.auth.user.info"] = f"{given.schema_registry_username}:{password}"
        if given.schema_registry_ca:
            settings["ssl.ca.location"] = str(given.schema_registry_ca)
        try:
            return SchemaRegistryClient(settings)
        except OSError as error:
            raise RatingError(f"Cannot use schema_registry_ca: {error.strerror}.") from None

    def as_json(self, value: bytes, topic: str = "", part: str = "value") -> bytes:
        """A record that is not framed comes back as it is. A registry with contexts tells them apart by the topic."""
        if value[0] != 0 or len(value) < FRAME_BYTES:
            return value
        read = self._reader_for((_id_of(value), topic, part))
        try:
            return read(value)
        except Refused:
            raise
        except Exception as error:  # each format's library has errors of its own
            message = f"The record does not fit schema {_id_of(value)}: {quoted(error, 200)}."
            raise Refused("invalid-record", message) from None

    def _reader_for(self, key: _Key) -> _Read:
        if key in self._unknown_until and time.monotonic() > self._unknown_until[key]:
            self._forget(key)
        if (reader := self._readers.get(key)) is None:
            if len(self._readers) >= MAX_SCHEMAS:
                self._forget(next(iter(self._readers)))
            reader = self._readers[key] = Future()
            Thread(target=self._fetch, args=(key, reader), daemon=True).start()
        try:
            return reader.result(self._wait_s)
        except TimeoutError:
            raise TryAgain(f"The schema registry has yet to answer for schema {key[0]}.") from None
        except Refused as refusal:
            self._unknown_until.setdefault(key, time.monotonic() + _UNKNOWN_FOR_S)
            raise Refused(refusal.reason, refusal.message) from None
        except TryAgain:
            self._forget(key)
            raise

    def _forget(self, key: _Key) -> None:
        del self._readers[key]
        self._unknown_until.pop(key, None)

    def _fetch(self, key: _Key, reader: "Future[_Read]") -> None:
        try:
            reader.set_result(self._new_reader(*key))
        except Refused as refusal:
            reader.set_exception(refusal)
        except Exception as error:
            if getattr(error, "error_code", None) == _NO_SUCH_SCHEMA:
                reader.set_exception(Refused("unknown-schema", f"The registry has no schema {key[0]}."))
            else:
                reader.set_exception(self._away(error))

    def _new_reader(self, number: int, topic: str, part: str) -> _Read:
        if number >= 2**31:  # a registry would call the request wrong, and the shard would wait for ever
            raise Refused("unknown-schema", "The record begins with a zero byte, but no schema id follows.")
        subject = f"{topic}-{part}" if topic else None
        client = self._client()
        schema = client.get_schema(number, subject)
        if not schema.schema_str:
            raise ValueError("its answer holds no schema")
        if schema.schema_type in ("JSON", "PROTOBUF") and _is_encrypted(schema):
            raise Refused("unknown-schema", f"Schema {number} has encrypted fields, which can be read only in Avro.")
        if schema.schema_type == "JSON":
            return lambda framed: framed[FRAME_BYTES:]
        if schema.schema_type == "PROTOBUF":
            client = self._client()  # since the first has cached the text
            schema = client.get_schema(number, subject, fmt="serialized")
            imports = _imports_of(client, schema, "serialized")
            return protobuf_reader(schema.schema_str, imports, with_defaults=bool(self._deployment.transform))
        imports = _imports_of(client, schema)  # which the client keeps, so that reading a record never asks for them
        named: dict[str, Any] = {}
        for text in (*reversed(imports.values()), schema.schema_str):
            types = from_avro(msgspec.json.decode(text), named)
        deserialize = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
        context = SerializationContext(topic, part) if topic else None  # without one, no field is decrypted
        return lambda framed: to_json(typed(deserialize(framed, context), types))

    def register_avro(self, subject: str, schema: str) -> bytes:
        """Returns the schema's frame. One that is registered already needs no right to write."""
        client, given = self._client(), Schema(schema, "AVRO")
        try:
            try:
                number = client.lookup_schema(subject, given).schema_id
            except SchemaRegistryError:
                number = client.register_schema(subject, given)
        except SchemaRegistryError as error:
            if 400 <= error.http_status_code < 500 and error.http_status_code != 429:
                raise RatingError(f"The registry refused the schema of {subject}: {quoted(error, 300)}.") from None
            raise self._away(error) from None
        except Exception as error:  # the client lets those of its HTTP library through
            raise self._away(error) from None
        return b"\0" + int(number).to_bytes(FRAME_BYTES - 1)

    def _away(self, error: Exception) -> TryAgain:
        status = f"HTTP {error.http_status_code}, " if isinstance(error, SchemaRegistryError) else ""
        url = self._deployment.schema_registry
        return TryAgain(f"Cannot use the schema registry at {url}: {status}{quoted(error, 200)}.")


def _is_encrypted(schema: Any) -> bool:
    kinds = ("domain_rules", "encoding_rules")
    return any("ENCRYPT" in rule.type for kind in kinds for rule in getattr(schema.rule_set, kind, None) or ())


def _imports_of(client: Any, schema: Any, form: str | None = None) -> dict[str, str]:
    """The text of every schema that this one refers to, by name."""
    texts, references = dict[str, str](), list(schema.references or ())
    for reference in references:
        if reference.name not in texts:
            if len(texts) >= MAX_IMPORTS:
                raise Refused("unknown-schema", f"The record's schema refers to more than {MAX_IMPORTS} others.")
            imported = client.get_version(reference.subject, reference.version, True, form).schema
            texts[reference.name] = imported.schema_str
            references += imported.references or ()
    return texts


def _id_of(value: bytes) -> int:
    return int.from_bytes(value[1:FRAME_BYTES])
