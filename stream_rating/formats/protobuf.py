"""Reads Protobuf by a registry's schema. confluent-kafka's deserializer cannot, as it needs the generated class."""

import base64
import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401  It puts Confluent's and Google's common types in the default pool.
import msgspec
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from stream_rating.contract.errors import Refused, quoted

_MAIN = "stream-rating-record.proto"
_COMPILE_S = 60
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
_IMPORT = re.compile(r"""import\s+(?:\w+\s+)?["']([^"']+)""")


def protobuf_reader(schema: str, imports: dict[str, str], with_defaults: bool) -> Callable[[bytes], bytes]:
    """Protobuf cannot tell a zero from a field that was left out. `with_defaults` shows every such field."""
    files = _descriptors(imports | {_MAIN: schema})
    pool = descriptor_pool.DescriptorPool()
    for file in _with_common_types(files, [_MAIN]).values():
        pool.Add(file)
    main = pool.FindFileByName(_MAIN)

    def read(framed: bytes) -> bytes:
        body = (frame := SchemaId("PROTOBUF")).from_bytes(io.BytesIO(framed)).read()
        kind = list(main.message_types_by_name.values())[frame.message_indexes[0]]
        for index in frame.message_indexes[1:]:
            kind = kind.nested_types[index]
        home = kind.fields_by_name.get("home")
        if home and not home.has_presence and not with_defaults:
            message = (
                "The schema cannot tell `home: 0` from no home side: declare `home` as optional, or give a transform."
            )
            raise Refused("unknown-schema", message)
        fields = json_format.MessageToDict(
            message_factory.GetMessageClass(kind).FromString(body),
            always_print_fields_with_no_presence=with_defaults,
            preserving_proto_field_name=True,
            unquote_int64_if_possible=True,
            descriptor_pool=pool,
        )
        return msgspec.json.encode(fields)

    return read


def _descriptors(sources: dict[str, str]) -> dict[str, Any]:
    """Confluent's registry gives them in base 64. Apicurio gives only their text, which is then compiled."""
    if not all(map(_BASE64.fullmatch, sources.values())):
        return {file.name: file for file in _compiled(sources).file}
    files = {
        name: descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(own)) for name, own in sources.items()
    }
    for name, file in files.items():
        file.name = name
    return files


def _compiled(sources: dict[str, str]) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "sources").resolve()).mkdir()
        for name, text in sources.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder):
                raise Refused(
                    "unknown-schema", f"The record's schema imports {quoted(name)}, which is no relative path."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        imported = {name for text in sources.values() for name in _IMPORT.findall(text)}
        common = _with_common_types({}, sorted(imported - sources.keys()))
        Path(scratch, "common").write_bytes(descriptor_pb2.FileDescriptorSet(file=common.values()).SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=../common"]
        command += ["--include_imports", "-o../compiled", _MAIN]
        if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_COMPILE_S)).returncode:
            raise Refused("unknown-schema", f"The record's schema does not compile: {quoted(done.stderr, 300)}.")
        return descriptor_pb2.FileDescriptorSet.FromString(Path(scratch, "compiled").read_bytes())


def _with_common_types(files: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """The named files, each after those that it imports. Confluent's and Google's common types need no reference."""
    found: dict[str, Any] = {}
    begun = set()

    def add(name: str) -> None:
        begun.add(name)
        file = files.get(name) or descriptor_pb2.FileDescriptorProto()
        if name not in files:
            try:
                descriptor_pool.Default().FindFileByName(name).CopyToProto(file)
            except KeyError:
                raise Refused(
                    "unknown-schema", f"The record's schema imports {quoted(name)}, which is unknown."
                ) from None
        for imported in file.dependency:
            if imported not in begun:
                add(imported)
        found[name] = file

    for name in names:
        add(name)
    return found
