"""The epochs that one history has had on this cluster. They are listed in the topic `FIRST.epochs`, after its first app.

An app claims an epoch by adding a record, and has it if no earlier record has one as high. So two claims need no lock.
"""

from contextlib import suppress

import msgspec

from stream_rating.contract.errors import RatingError
from stream_rating.contract.settings import Models
from stream_rating.worker.kafka.topics import Topics
from stream_rating.worker.lifecycle.setup import Setup


class Claim(msgspec.Struct, frozen=True):
    v: int
    app: str
    instance: str
    epoch: int


def highest_in(models: Models) -> int:
    return max(model.epoch for model in (models.default, *models.named.values()))


def renumbered(models: Models, epoch: int) -> Models:
    named = {name: model.model_copy(update={"epoch": epoch}) for name, model in models.named.items()}
    return Models.of(models.default.model_copy(update={"epoch": epoch}), named, models.allowed)


def with_epochs_of(models: Models, other: Models) -> Models:
    """These settings, but with each pool's epoch from those."""
    named = {
        name: models[name].model_copy(update={"epoch": other[name].epoch}) for name in {**other.named, **models.named}
    }
    return Models.of(models.default.model_copy(update={"epoch": other.default.epoch}), named, models.allowed)


def _topic(topics: Topics, setup: Setup) -> str:
    return f"{(setup.ancestors or [topics.name])[0]}.epochs"


async def claims_of(topics: Topics, setup: Setup) -> list[Claim]:
    """Those of the history that an app with this setup belongs to, oldest first."""
    topic = _topic(topics, setup)
    claims = []
    if await topics.count([topic]):
        async with topics.scanning() as scanner:
            async for records in scanner.scan((topic, 0)):
                for record in records:
                    with suppress(msgspec.DecodeError):  # someone else wrote to the topic
                        claims.append(msgspec.json.decode(record.value or b"", type=Claim))
    return claims


async def register(topics: Topics, setup: Setup, epoch: int) -> None:
    """Lists an app under an epoch, which may be one that it shares."""
    claim = Claim(1, topics.name, setup.instance, epoch)
    if claim in await claims_of(topics, setup):
        return
    topic = _topic(topics, setup)
    await topics.prepare_other(topic, 1, topics.own[topics.settings])
    value = msgspec.json.encode(claim)
    async with topics.writing(None) as writer:
        await writer.write({(topic, 0): [(value, value)]})


async def claim_new(topics: Topics, setup: Setup, above: int, wanted: int | None) -> int:
    """Returns an epoch that is this app's alone, and higher than `above` and than all that were claimed before it."""
    while True:
        highest = above
        for claim in await claims_of(topics, setup):
            is_ours = (claim.app, claim.instance) == (topics.name, setup.instance)
            if is_ours and claim.epoch > highest and wanted in (None, claim.epoch):
                return claim.epoch
            highest = max(highest, claim.epoch)
        if wanted is not None and wanted <= highest:
            raise RatingError(
                f"Epoch {wanted} is taken: this history has had epochs up to {highest}. Leave the epoch out, for the next."
            )
        await register(topics, setup, wanted or highest + 1)
