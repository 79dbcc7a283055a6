"""`stream-rating topics`."""

from typing import Annotated

from typer import Option

from stream_rating.cli import options


def topics(
    app_id: options.AppId = None,
    partitions: Annotated[int | None, Option(metavar="N", help="The number of shards (4).")] = None,
    replicas: Annotated[int | None, Option(metavar="N", help="Of each partition (3).")] = None,
    ratings_topic: Annotated[bool | None, Option("--ratings-topic", help="Include NAME.ratings.")] = None,
    json: Annotated[bool, Option("--json", help="Print JSON, and not commands for kafka-topics.sh.")] = False,
    config: options.Config = None,
) -> None:
    """Print the topics that an app needs, for creating them by other means.

    It does not connect to Kafka.
    """
    from stream_rating.config import DEFAULT_PARTITIONS, load
    from stream_rating.pipeline.encode import to_json
    from stream_rating.worker.kafka.topics import Topics, configs_for

    flags = {"app_id": app_id, "partitions": partitions, "replicas": replicas, "ratings_topic": ratings_topic}
    deployment = load(config, flags).deployment
    named, copies, found = Topics(deployment, None, None, {}), deployment.replicas or 3, []  # type: ignore[arg-type]
    for topic in named.own:
        count = 1 if topic == named.settings else deployment.partitions or DEFAULT_PARTITIONS
        configs = configs_for(named.own[topic], copies)
        found.append({"name": topic, "partitions": count, "replicas": copies, "config": configs})
        if not json:
            command = f'kafka-topics.sh --bootstrap-server "$BROKER" --create --topic {topic} --partitions {count}'
            print(command, f"--replication-factor {copies}", *(f"--config {key}={own}" for key, own in configs.items()))
    if json:
        print(to_json(found).decode())
