"""Every way of connecting, as a user who has the documented ACLs and no others."""

import asyncio
import base64
import json
import os
import re
import time

import pytest
import trustme
from aiokafka.conn import OAuthAuthenticator
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from stream_rating import RatingError
from stream_rating.config import Deployment
from stream_rating.local.broker import free_port
from stream_rating.worker.kafka.connection import client_options, connected
from tests.support import ROOT, cli, jsonl, until
from tests.support.cluster import App, Cluster
from tests.support.feeds import match

PASSWORD = "s3cret-horse"
LOGIN = "org.apache.kafka.common.security"


def token():
    parts = [{"alg": "none"}, {"sub": "rater", "exp": time.time() + 3600}]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts) + "."


def write_pem(path, certificate, password=None):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    pkcs8 = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    path.write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())


def without_key_identifiers(certificate, authority):
    old = x509.load_pem_x509_certificate(certificate.cert_chain_pems[0].bytes())
    kept = [each for each in old.extensions if not isinstance(each.value, x509.AuthorityKeyIdentifier)]
    new = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), 1, old.not_valid_before_utc, old.not_valid_after_utc, kept
    ).sign(serialization.load_pem_private_key(authority.private_key_pem.bytes(), None), hashes.SHA256())
    certificate.cert_chain_pems[0] = trustme.Blob(new.public_bytes(serialization.Encoding.PEM))
    return certificate


@pytest.fixture(scope="module")
def secured(kafka_jars, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    write_pem(folder / "broker.pem", authority.issue_cert("127.0.0.1"))
    write_pem(folder / "loose.pem", without_key_identifiers(authority.issue_cert("127.0.0.1"), authority))
    write_pem(folder / "client.pem", authority.issue_cert("rater.example", common_name="rater"), PASSWORD)
    (folder / "password").write_text(PASSWORD + "\n")
    cluster, protocols = Cluster(folder), {"TLS": "SSL", "LOOSE": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
    cluster.folder, cluster.at = folder, {name: f"127.0.0.1:{free_port()}" for name in protocols}
    jaas = "listener.name.sasl.{}.sasl.jaas.config".format
    cluster.properties |= {
        "listeners": ",".join(
            [cluster.brokers[0].properties["listeners"], *(f"{n}://{a}" for n, a in cluster.at.items())]
        ),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,LOOSE:SSL,MUTUAL:SSL,SASL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "listener.name.loose.ssl.keystore.type": "PEM",
        "listener.name.loose.ssl.keystore.location": folder / "loose.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/,DEFAULT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        jaas("plain"): f'{LOGIN}.plain.PlainLoginModule required user_rater="{PASSWORD}";',
        **{jaas(f"scram-sha-{bits}"): f"{LOGIN}.scram.ScramLoginModule required;" for bits in (256, 512)},
        jaas("oauthbearer"): f'{LOGIN}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="x";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with cluster:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion("rater", ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
            cluster.admin.alter_user_scram_credentials([user])["rater"].result()
        cluster.create("theirs", 1)
        yield cluster


def grant(app, but=None):
    """What the table in the docs lists."""
    rows = re.findall(
        r"^\| (\w+) \| `(.+?)` \| (prefixed|literal) \| (.+?) \|", (ROOT / "docs/deploy.md").read_text(), re.M
    )
    kinds = {"Topic": ResourceType.TOPIC, "Group": ResourceType.GROUP, "TransactionalId": ResourceType.TRANSACTIONAL_ID}
    acls = [
        AclBinding(
            kinds[kind], name.replace("NAME", app.name).replace("SOURCE", "theirs"), ResourcePatternType[pattern.upper()],
            "User:rater", "*", AclOperation[operation.upper().replace("CONFIGS", "_CONFIGS")], AclPermissionType.ALLOW,
        )
        for kind, name, pattern, operations in rows if kind != but
        for operation in operations.split(", ")
    ]  # fmt: skip
    for done in app.cluster.admin.create_acls(acls).values():
        done.result()


def settings_for(way, folder):
    user = {"sasl_mechanism": way, "sasl_username": "rater"}
    listener, own = {
        "tls": ("TLS", {}),
        "mutual": ("MUTUAL", {"tls_cert": folder / "client.pem", "tls_key_password_file": folder / "password"}),
        "PLAIN": ("SASL", user | {"sasl_password": PASSWORD}),
        "SCRAM-SHA-256": ("SASL", user | {"sasl_password": PASSWORD}),
        "scram-sha-512": ("SASL", user | {"sasl_password_file": folder / "password"}),
        "OAUTHBEARER": (
            "SASL",
            {"sasl_mechanism": way, "oauth_token": f"{__name__}:token", "oauth_extensions": "logicalCluster=lkc-1"},
        ),
    }[way]
    return listener, {"tls_ca": folder / "ca.pem"} | own


def environment(settings):
    return os.environ | {f"STREAM_RATING_{name.upper()}": str(value) for name, value in settings.items()}


@pytest.mark.parametrize("way", ["tls", "mutual", "PLAIN", "SCRAM-SHA-256", "scram-sha-512", "OAUTHBEARER"])
def test_send_and_the_worker_connect(secured, tmp_path, way):
    listener, settings = settings_for(way, secured.folder)
    with App(secured, tmp_path) as app:
        grant(app)
        app.flags[1] = secured.at[listener]
        worker = app.start(
            "--partitions", 2, "--source", "theirs", log_format="json", log_level="debug", **settings
        ).ready()
        cli("send", "-", *app.flags, stdin=jsonl([match(1)]), env=environment(settings), cwd=ROOT)
        assert app.outcomes(1)[0]["id"] == "m1"
        if way == "PLAIN":  # once is enough for the slow one: forwarding, and trimming what was forwarded
            for partition in (0, 1):
                app.send([match(2 + partition)], partition=partition)
            app.outcomes(3)
            until(lambda: not secured.read(app.routed))
        worker.stop()
        assert PASSWORD not in worker.log.read_text()
        assert {json.loads(line)["level"] for line in worker.log.read_text().splitlines()} <= {"info", "warning"}


@pytest.mark.parametrize(
    ("way", "fault", "told"),
    [
        ("PLAIN", {"sasl_password": "wrong-" + PASSWORD}, "Invalid username or password"),
        ("SCRAM-SHA-256", {"sasl_password": "wrong-" + PASSWORD}, "invalid credentials"),
        ("tls", {"tls_ca": "other.pem"}, "certificate verify failed"),
        ("mutual", {"tls_cert": ""}, "Cannot connect"),
        ("mutual", {"tls_key_password_file": "ca.pem"}, "Cannot use tls_cert"),
    ],
)
def test_a_wrong_credential_gives_one_line(secured, way, fault, told):
    listener, settings = settings_for(way, secured.folder)
    done = cli(
        "worker", "--broker", secured.at[listener], env=environment(settings | fault), cwd=secured.folder, status=2
    )
    (line,) = done.stderr.splitlines()
    assert told in line
    assert PASSWORD not in line


def test_oauth_extensions_go_with_the_token():
    extensions = "logicalCluster=lkc-1, identityPoolId=pool-2"
    login = {"sasl_mechanism": "OAUTHBEARER", "oauth_token": f"{__name__}:token", "oauth_extensions": extensions}
    provider = client_options(Deployment(broker="127.0.0.1:1", **login))["sasl_oauth_token_provider"]
    sent, _ = asyncio.run(OAuthAuthenticator(sasl_oauth_token_provider=provider).step(None))
    assert sent.endswith(b"\1logicalCluster=lkc-1\1identityPoolId=pool-2\1\1")


def test_a_certificate_like_strimzis_passes_only_when_not_strict_and_a_new_one_is_read(secured, tmp_path):
    (authority := tmp_path / "ca.pem").write_bytes((secured.folder / "other.pem").read_bytes())

    async def connect(options):
        async with connected(Deployment(), options) as admin:
            return await admin.list_topics()

    lax, strict = (
        client_options(Deployment(broker=secured.at["LOOSE"], tls_ca=authority, tls_strict=each))
        for each in (False, True)
    )
    with pytest.raises(RatingError, match="certificate verify failed"):
        asyncio.run(connect(lax))
    authority.write_bytes((secured.folder / "ca.pem").read_bytes())
    assert "theirs" in asyncio.run(connect(lax))
    with pytest.raises(RatingError, match="set tls_strict = false"):
        asyncio.run(connect(strict))


@pytest.mark.parametrize("missing", ["Topic", "Group", "TransactionalId"])
def test_a_missing_acl_stops_the_worker_with_a_message(secured, tmp_path, missing):
    listener, settings = settings_for("PLAIN", secured.folder)
    with App(secured, tmp_path) as app:
        grant(app, but=missing)
        app.flags[1] = secured.at[listener]
        assert "authorization" in app.start("--partitions", 1, **settings).failure().lower()
