"""What stood behind the names of an audit's models, which its file alone does not say."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from samefacts.audit.deployment import fingerprint
from samefacts.audit.schema.audit import Audit
from samefacts.models.settings import ModelSettings
from samefacts.results.run import ModelRecord
from samefacts.store.keys import Keys


def describe_models(audit: Audit, identify: Callable[[ModelSettings], Mapping[str, Any]]) -> dict[str, Any]:
    """Return a `ModelRecord`, as JSON, for each model that may be called."""
    records: dict[str, Any] = {}
    for place, model in audit.every_model():
        if not model.is_recorded:
            identity = identify(model)
            record = ModelRecord(
                endpoint=urlsplit(identity.get("address", "")).netloc or None,
                version=model.version,
                fingerprint=Keys(identity).identity[:16],
            ).model_dump()
            if records.setdefault(model.title, record) != record:
                records[f"{model.title} ({'.'.join(map(str, place))})"] = record
    return records


def hash_with_models(plan_hash: str, models: Mapping[str, Any] | None) -> str:
    """Extend the hash of an audit and its tables to the models that answer it."""
    return fingerprint([plan_hash, models]) if models else plan_hash
