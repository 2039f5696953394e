"""`fcg stream`: the rules and the fraud model on transactions as they come."""

from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph.cli import replay
from fincrime_graph.extras import missing_extra

app = typer.Typer(help="Apply the rules and the fraud model to a stream.", no_args_is_help=True)
app.command()(replay.replay)


@app.command()
def train(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="Transactions with is_fraud: CSV, Parquet or JSON lines. By default, synthetic ones."
        ),
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the model goes.")] = Path("fraud.onnx"),
    look_back_minutes: Annotated[
        int, typer.Option(min=1, max=7 * 24 * 60, help="How much of an account's history the model sees.")
    ] = 60,
    events: Annotated[
        int, typer.Option(min=10_000, max=20_000_000, help="Without a file: how many.")
    ] = 1_000_000,
    seed: Annotated[int, typer.Option(min=0, help="Without a file: another seed is another bank.")] = 0,
) -> None:
    """Train a fraud model, and measure it on held-out transactions. See `fcg docs fraud-scores`."""
    try:
        from fincrime_graph.cli.fraud import train_fraud_model
    except ModuleNotFoundError:
        raise missing_extra("Training", "stream") from None

    train_fraud_model(file, output, events, seed, look_back_minutes)


@app.command()
def run(
    brokers: Annotated[
        str | None, typer.Option(metavar="HOST:PORT,…", help="Kafka's address, or set FCG_STREAM_BROKERS.")
    ] = None,
    topic: Annotated[str | None, typer.Option(metavar="NAME", help="By default, transactions.")] = None,
    metrics_port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Serve Prometheus metrics on loopback.")
    ] = None,
    accept_gap: Annotated[
        bool, typer.Option("--accept-gap", help="Go on although messages are gone or the topic is another.")
    ] = False,
) -> None:
    """Score the transactions of a Kafka topic and apply the rules, until it is stopped."""
    from fincrime_graph.cli.stream_run import run_worker

    run_worker(accept_gap, brokers=brokers, topic=topic, metrics_port=metrics_port)


@app.command()
def demo(
    seconds: Annotated[
        int | None, typer.Option(min=1, help="Send for so long, and then end. By default, until Ctrl-C.")
    ] = None,
    rate: Annotated[int, typer.Option(min=1, max=10_000, help="Messages a second.")] = 200,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The workbench's. 0 takes any that is free.")
    ] = 0,
) -> None:
    """Run it all on an invented bank and a mock broker, with no set-up. See docs/stream.md."""
    from fincrime_graph.cli.stream_run import run_demo

    run_demo(seconds, rate, port)
