"""Ask some requests through the OpenAI SDK and parse each reply, keeping nothing.

    python bare_loop.py URL REQUESTS.jsonl CONCURRENCY

It uses the SDK's `post`, which skips the types of its documented call and is the least that it can do.
"""

import asyncio
import json
import sys
from pathlib import Path

import httpx2
import openai


async def ask(client, body):
    response = await client.post("/chat/completions", body=body, cast_to=httpx2.Response)
    return response.json()["choices"][0]["message"]["content"]


async def main(url, requests, concurrency):
    transport = openai.DefaultAioHttpClient()
    async with openai.AsyncOpenAI(
        api_key="none", base_url=url, max_retries=0, http_client=transport
    ) as client:

        async def work(lines):
            for line in lines:
                assert json.loads(await ask(client, json.loads(line)))["decision"]

        with Path(requests).open() as lines:
            await asyncio.gather(*(work(lines) for _ in range(int(concurrency))))


asyncio.run(main(*sys.argv[1:]))
