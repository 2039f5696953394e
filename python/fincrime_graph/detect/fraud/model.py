"""A model in an ONNX file, checked before anything of it runs."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

# Unless this is set before it is imported, onnxruntime reports its use to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray

from fincrime_graph.detect.fraud.features import FEATURES, UNKNOWN, Matrix
from fincrime_graph.errors import Refusal

SHIPPED = Path(__file__).parent / "cards.onnx"
MAX_BYTES = 100_000_000
THRESHOLD = 0.5
LOOK_BACK, LONGEST_LOOK_BACK = timedelta(hours=1), timedelta(days=7)
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


class Model:
    """Its `version` is its name and the start of its file's SHA-256."""

    def __init__(self, content: bytes, where: str) -> None:
        self._where = where
        graph = self._checked(content)
        notes = {entry.key: entry.value for entry in graph.metadata_props}
        self.version = (
            f"{notes.get('name', Path(where).stem)[:60]}@{hashlib.sha256(content).hexdigest()[:12]}"
        )
        self.threshold = self._number(notes, "threshold", THRESHOLD, 1)
        seconds = self._number(
            notes, "look_back_seconds", LOOK_BACK.total_seconds(), LONGEST_LOOK_BACK.total_seconds()
        )
        self.look_back = timedelta(seconds=seconds)
        names = [name.strip() for name in notes["features"].split(",")] if "features" in notes else FEATURES
        if unknown := [name for name in names if name not in FEATURES]:
            raise self._refusal(f"asks for the feature {unknown[0]!r}, which does not exist")
        self._columns = [FEATURES.index(name) for name in names]
        self._open(content)
        if np.isnan(self.predict(_first_payments())).any():
            raise self._refusal("gives a score that is not from 0 to 1")

    @classmethod
    def read(cls, path: Path) -> "Model":
        try:
            with path.open("rb") as file:
                return cls(file.read(MAX_BYTES + 1), str(path))
        except OSError as error:
            raise Refusal(f"The model {path} cannot be read: {error.strerror}. Give an ONNX file.") from None

    def predict(self, features: Matrix) -> NDArray[np.float64]:
        """NaN where the model gives anything but a number from 0 to 1."""
        given = features.take(self._columns, axis=1).astype(self._type, copy=False)
        try:
            [answer] = self._session.run([self._output], {self._input: given})
        except Exception as error:
            # Its errors have no common class, and may quote a value.
            raise self._refusal(
                f"fails on rows of {given.shape[1]} features ({type(error).__name__})"
            ) from None
        if isinstance(answer, list):
            # Converters of classifiers give a dictionary of classes for each row, unless told not to.
            answer = [[row[label] for label in sorted(row)] for row in answer]
        scores = np.asarray(answer, np.float64)
        if scores.shape not in ((len(given),), (len(given), 1), (len(given), 2)):
            raise self._refusal("does not give one score, or two probabilities, for each row")
        scores = scores[:, -1] if scores.ndim == 2 else scores
        # Sums in single precision can pass the ends by a hair.
        return np.where(np.abs(scores - 0.5) <= 0.50001, scores.clip(0, 1), np.nan)

    def _checked(self, content: bytes) -> onnx.ModelProto:
        if len(content) > MAX_BYTES:
            raise self._refusal(f"is larger than {MAX_BYTES // 10**6} MB")
        try:
            graph: onnx.ModelProto = onnx.ModelProto.FromString(content)
        except DecodeError:
            graph = onnx.ModelProto()
        # Bytes 4 to 8 would make onnxruntime read the file in its own format, unchecked.
        if not graph.HasField("graph") or content[4:8] == b"ORTM":
            raise self._refusal("is not an ONNX file. A pickle is never loaded, since it can run any code")
        for part in _parts(graph):
            if isinstance(part, onnx.StringStringEntryProto) and bytes in map(type, (part.key, part.value)):
                raise self._refusal("has notes that are not UTF-8")
            is_classes = isinstance(part, onnx.AttributeProto) and part.name == "classlabels_strings"
            if is_classes and part.strings and not _ends_with_fraud(part.strings):
                raise self._refusal("names its classes, and not fraud last. Train it on the labels 0 and 1")
            if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
                raise self._refusal("keeps data in another file")
            if isinstance(part, onnx.NodeProto) and (part.domain not in _DOMAINS or part.op_type == "Loop"):
                raise self._refusal(f"has the operator {part.op_type!r}, which is a custom one or a loop")
        return graph

    def _open(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Its threads would spin on the cores that the rules and the broker need.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:
            raise self._refusal(f"cannot be loaded: {str(error).splitlines()[0]}") from None
        types = {"tensor(float)": np.float32, "tensor(double)": np.float64}
        inputs = self._session.get_inputs()
        outputs = [
            each.name for each in self._session.get_outputs() if "float" in each.type or "double" in each.type
        ]
        if len(inputs) != 1 or inputs[0].type not in types or len(outputs) != 1:
            raise self._refusal("must have one input and one output of floating-point numbers")
        self._input, self._type, self._output = inputs[0].name, types[inputs[0].type], outputs[0]

    def _number(self, notes: dict[str, str], name: str, default: float, most: float) -> float:
        try:
            if 0 <= (number := float(notes.get(name, default))) <= most:
                return number
        except ValueError:
            pass
        raise self._refusal(f"has a {name} that is not a number from 0 to {most:g}")

    def _refusal(self, problem: str) -> Refusal:
        return Refusal(f"The model {self._where} {problem}. Export it as `fcg docs fraud-scores` describes.")


def _ends_with_fraud(classes: Sequence[bytes]) -> bool:
    """Classifiers sort their classes, so of `fraud` and `ok` the second probability is the wrong one."""
    return classes[-1] == max(classes) and classes[-1].lower() in (b"1", b"true", b"yes", b"y", b"fraud")


def _first_payments() -> Matrix:
    """Three payments without a history, to try a model on."""
    rows = np.zeros((3, len(FEATURES)), np.float32)
    rows[:, FEATURES.index("amount")] = 0.5, 20, 5_000
    rows[:, FEATURES.index("earlier_least") :] = UNKNOWN
    return rows


def _parts(message: Any) -> Iterator[Any]:
    """Everything in it, at any depth: tensors and nodes also lie in attributes, subgraphs and functions."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _parts(part)
