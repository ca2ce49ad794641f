"""Cutoffs and results as protobuf messages."""

from typing import Any

from google.protobuf.json_format import ParseDict

from polykaryon.store.catalog import SCORE
from polykaryon.store.cutoff import Threshold
from polykaryon.store.result import Result
from polykaryon_api.v1 import results_pb2


def cutoff_message(cutoff: Threshold | None) -> results_pb2.Cutoff | None:
    return results_pb2.Cutoff(**cutoff.model_dump(include=set(Threshold.model_fields))) if cutoff else None


def cutoff_in(message: Any) -> Threshold | None:
    """Return a message's field `cutoff`. Raises pydantic's ValidationError."""
    if not message.HasField("cutoff"):
        return None
    # Protobuf does not send a zero.
    return Threshold.model_validate(
        {"value": 0} | {field.name: v for field, v in message.cutoff.ListFields()}
    )


def result_message(result: Result) -> results_pb2.Result:
    score, stages = result.document(SCORE), result.record().stages.values()
    fields: dict[str, Any] = score.model_dump() | {
        "status": f"RESULT_STATUS_{score.status.upper()}",
        "flags": [f"QUALITY_FLAG_{flag.upper()}" for flag in score.flags],
        "models": {name: dict(model) for stage in stages for name, model in stage.models.items()},
        "metrics": {name: {"value": value} for name, value in result.metrics().items()},
    }
    if score.risk:
        fields["risk"]["group"] = f"RISK_GROUP_{(score.risk.group or 'withheld').upper()}"
    return ParseDict(fields, results_pb2.Result())
