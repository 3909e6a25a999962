"""Ask some requests as an Inspect evaluation, and print the seconds that it took once imported.

    python inspect_eval.py URL REQUESTS.jsonl CONCURRENCY LOG_FOLDER

It logs every sample, as samefacts stores every reply. All else that costs time is turned off.
"""

import json
import sys
import time
from pathlib import Path

import inspect_ai
import openai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ResponseSchema, get_model
from inspect_ai.solver import generate

url, requests, concurrency, logs = sys.argv[1:]
bodies = [json.loads(line) for line in Path(requests).read_text().splitlines()]
roles = {"system": ChatMessageSystem, "user": ChatMessageUser}
samples = [
    Sample([roles[turn["role"]](content=turn["content"]) for turn in body["messages"]]) for body in bodies
]
form = bodies[0]["response_format"]["json_schema"]
model = get_model(
    f"openai-api/loopback/{bodies[0]['model']}",
    base_url=url,
    api_key="none",
    stream=False,
    http_client=openai.DefaultAioHttpClient(),
)

start = time.perf_counter()
[log] = inspect_ai.eval(
    inspect_ai.Task(dataset=samples, solver=generate()),
    model=model,
    response_schema=ResponseSchema(name=form["name"], json_schema=form["schema"], strict=True),
    max_connections=int(concurrency),
    max_retries=0,
    display="none",
    score=False,
    score_display=False,
    ctl_server=False,
    log_dir=logs,
    log_realtime=False,
    log_model_api=False,
    log_buffer=len(samples),
    log_header_only=True,
)
assert log.status == "success", log.error
print(time.perf_counter() - start)
