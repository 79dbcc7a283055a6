"""The demo's feed and its screen."""

import asyncio
import signal
import sys
import time
from contextlib import AsyncExitStack

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from stream_rating.analysis.simulate import Simulation, World, as_events
from stream_rating.cli.demo_backends import InProcess, ThroughKafka, through_kafka
from stream_rating.cli.terminal import printable, say
from stream_rating.contract.outcomes import Change
from stream_rating.local.jars import NoBroker
from stream_rating.pipeline.decode import as_record

_TICK_S = 0.2
_PEAK_RATE = 4000  # matches a second, which the feed climbs to


def demonstrate(seconds: float, kafka: bool) -> None:
    async def run() -> None:
        if task := asyncio.current_task():  # so that SIGTERM, like Ctrl-C, leaves nothing running
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with AsyncExitStack() as stack:
            backend = None
            try:
                if kafka:
                    backend = await stack.enter_async_context(through_kafka())
            except NoBroker as cause:
                say(f"{cause}, so the same job runs in this process.")
            await _feed(backend or InProcess(), seconds)

    try:
        asyncio.run(run())
    except asyncio.CancelledError:
        sys.exit(128 + signal.SIGTERM)


async def _feed(backend: InProcess | ThroughKafka, seconds: float) -> None:
    simulation, latest, rated = Simulation(World(players=200), seed=1), dict[str, Change](), 0
    console = Console()
    console.print(Text(backend.where), soft_wrap=True)
    with Live(console=console, auto_refresh=False) as live:
        began, told = time.monotonic(), 0.0
        while (elapsed := time.monotonic() - began) < seconds:
            played = simulation.play(int(10 + _PEAK_RATE * _TICK_S * (elapsed / seconds) ** 2))
            exchanged = backend.exchange([as_record(event) for event in as_events(played, "demo", rated)])
            outcomes, _ = await asyncio.gather(exchanged, asyncio.sleep(_TICK_S))
            rated += len(outcomes)
            latest |= {change.player: change for outcome in outcomes for change in outcome.changes}
            status, screen = _screen(simulation, latest, rated, len(outcomes) / (time.monotonic() - began - elapsed))
            live.update(Group(Text(status), screen), refresh=True)
            if not console.is_terminal and elapsed >= told:
                told += seconds / 5
                console.print(Text(status), soft_wrap=True)
    console.print()


def _screen(simulation: Simulation, latest: dict[str, Change], rated: int, rate: float) -> tuple[str, Group]:
    truth = {f"p{player}": 1500 + lead for player, lead in enumerate(simulation.skill - simulation.skill.mean())}
    error = np.std([(latest[name].after if name in latest else 1500) - skill for name, skill in truth.items()])
    placed = [(each.standing, each) for each in latest.values() if each.standing]
    placed.sort(key=lambda pair: -pair[0].points)
    rows = [
        [
            str(rank),
            each.player,
            f"{standing.tier} {standing.division or ''}",
            str(standing.points),
            f"{each.after:.0f}",
            f"{truth[each.player]:.0f}",
            str(each.games),
        ]
        for rank, (standing, each) in enumerate(placed[:10], 1)
    ]
    status = f"{rated:,} matches rated, {rate:,.0f} a second; ratings are {error:.0f} points from the true skills"
    board = Table(box=None, pad_edge=False)
    for heading in ("rank", "player", "tier", "points", "rating", "true skill", "games"):
        board.add_column(heading, justify="left" if heading in ("player", "tier") else "right")
    for row in rows:
        board.add_row(*(Text(printable(cell)) for cell in row))
    return status, Group(board)
