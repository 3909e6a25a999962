"""Any JSON service. The request's user turn is the body to post, and any 2xx is the reply."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

from samefacts.models.failures import ProviderError
from samefacts.models.hosted import HostedAdapter, text_of
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason

# A service may give these for one applicant and not for the next.
_MAY_BE_THE_CASE = (400, 404, 422)


class ServiceAdapter(HostedAdapter):
    def body(self, request: Request) -> Any:
        body = json.loads(request.user)
        # By place, so that a case which spells `{env: ...}` gets no secret.
        for (*outer, last), secret in self.endpoint.in_body.items():
            reduce(getitem, outer, body)[last] = secret
        return body

    @staticmethod
    def parse(key: str, body: dict[str, Any], raw: str) -> Reply:
        return Reply(key, StopReason.COMPLETE, text_of(raw.removeprefix("\ufeff")))

    def read(self, key: str, status: int, text: str, headers: Mapping[str, str]) -> Reply | Failure:
        if 200 <= status < 300:
            return self.parse(key, {}, self.endpoint.redactor.reply(text))
        failure = self.failure(key, ProviderError.read(status, text, headers))
        return replace(failure, unexplained=failure.kind is FailureKind.FATAL and status in _MAY_BE_THE_CASE)

    def advice(self, error: ProviderError) -> str:
        if error.status in (404, 405):
            return "Check the `url`, and that it takes a POST."
        if error.status in _MAY_BE_THE_CASE:
            return "Check the `body`, which `plan` shows."
        return super().advice(error) if error.status < 400 or error.status in (401, 403, 407) else ""
