"""`fcg stream train`."""

from datetime import timedelta
from pathlib import Path

from fincrime_graph.cli.formats import Format, print_records
from fincrime_graph.detect.fraud import training
from fincrime_graph.detect.fraud.labelled import read_labelled
from fincrime_graph.errors import Refusal


def train_fraud_model(
    file: Path | None, output: Path, events: int, seed: int, look_back_minutes: int
) -> None:
    if output.suffix != ".onnx" or not output.parent.is_dir():
        raise Refusal(
            f"The model cannot be written to {output}. Give a name that ends in .onnx, in a folder that exists."
        )
    look_back = timedelta(minutes=look_back_minutes)
    if file:
        project = Path() if Path("dbt_project.yml").exists() else None
        trained = training.train(read_labelled(file, project), output.stem, look_back, {})
    else:
        trained = training.train_synthetic(events, seed, look_back)
    # A worker that starts meanwhile reads the old model or the new one, whole.
    partial = output.with_name(f".{output.name}.partial")
    partial.write_bytes(trained.content)
    partial.replace(output)

    data = f"the last 20% of {file.name}" if file else "synthetic data"
    _print([vars(result) for result in trained.results], f"Measured on {data}")
    if kinds := trained.recall_by_kind:
        _print(
            [{"kind": kind, "recall": recall} for kind, recall in kinds.items()], "Synthetic kinds of fraud"
        )
    print(f"Wrote {trained.model.version} to {output}, with the threshold {trained.model.threshold:g}.")
    print(f"To use it, set FCG_STREAM_MODEL={output}")
    if not file:
        print("It has seen only synthetic fraud. These figures say nothing of real cards.")


def _print(rows: list[dict[str, object]], title: str) -> None:
    shown = [
        {name: f"{value:.3f}" if isinstance(value, float) else value for name, value in row.items()}
        for row in rows
    ]
    print_records(shown, Format.table, title)
