"""`stream-rating demo`."""

from typing import Annotated

from typer import Option


def demo(
    seconds: Annotated[float, Option(min=1, max=3600, help="How long the feed runs.")] = 20,
    kafka: Annotated[bool, Option(help="Use a local Kafka, where one can be had.")] = True,
) -> None:
    """Watch ratings converge on a simulated ladder, through a local Kafka and a worker."""
    from stream_rating.cli.demo_screen import demonstrate

    demonstrate(seconds, kafka)
