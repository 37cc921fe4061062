"""What is charged, and that the cap holds on it."""

import asyncio
import signal
import subprocess
import sys
import threading
import time

import pytest

from potato_engine.errors import LabelError
from tests.support.mock_server import Response, classify, completion, token
from tests.support.sources import Rig, rig, texts, write_project

PRICE = {"price": {"input": 1, "output": 10}}
PLAIN = {"prompt_tokens": 40, "completion_tokens": 1}


@pytest.mark.parametrize(
    ("keys", "usage", "usd"),
    [
        (PRICE, {"total_tokens": 140}, 1040e-6),
        (PRICE, {"prompt_tokens": 2000, "prompt_tokens_details": {"cache_write_tokens": 1024}}, 2266e-6),
        (PRICE, {"cost": 1e-4, "is_byok": True, "cost_details": {"upstream_inference_cost": 2e-3}}, 2.1e-3),
        (PRICE, {"cost": 0, "cost_details": {"upstream_inference_cost": 2e-3}}, 2e-3),
        (PRICE, {"cost": 2e-3, "is_byok": False, "cost_details": {"upstream_inference_cost": 2e-3}}, 2e-3),
        ({}, {"cost": 2e-3}, 2e-3),
        ({"endpoint_type": "vllm"}, {"cost": {"total_cost": 2e-3}}, 2e-3),
    ],
    ids=["thinking", "cache writes", "own key", "own key and no fee", "the router's key", "no price", "self-hosted"],
)
def test_all_that_is_billed_is_recorded_and_the_cap_holds_over_several_runs(tmp_path, server, keys, usage, usd):
    server.respond = lambda _: completion(token("neutral")) | {"usage": PLAIN | usage}
    for _ in range(3):
        source = rig(tmp_path, {"base_url": server.url} | keys, texts(200), budgets={"model_usd": 0.02})
        with pytest.raises(LabelError, match="model_usd is reached"):
            source.ask()
    assert 0.015 < source.store.spent_usd() == pytest.approx(usd * len(server.requests))
    assert source.store.spent_usd() <= 0.02


def test_the_cap_holds_on_the_cost_that_litellm_gives_in_a_header(tmp_path, server):
    server.respond = lambda _: Response(completion(token("neutral")), headers={"x-litellm-response-cost": "3.4e-04"})
    source = rig(tmp_path, {"base_url": server.url}, texts(200), budgets={"model_usd": 0.01})
    with pytest.raises(LabelError, match="model_usd is reached"):
        source.ask()
    assert 0.009 < 3.4e-4 * len(server.requests) <= 0.01


@pytest.mark.parametrize("kind", ["openrouter", "anthropic", "gemini", "azure"])
def test_a_paid_provider_behind_a_local_proxy_needs_its_price(tmp_path, server, kind):
    with pytest.raises(LabelError, match="price"):
        rig(tmp_path, {"base_url": server.url, "endpoint_type": kind}, ["a"], budgets={"model_usd": 1}).ask()
    assert not server.requests


@pytest.mark.parametrize("kind", ["openai", "vllm"])
@pytest.mark.parametrize(("keys", "query"), [({"api_key": "k"}, ""), ({}, "?key=secret")])
def test_under_a_cap_a_source_that_sends_a_key_needs_a_price_which_may_be_0(tmp_path, server, kind, keys, query):
    source = {"base_url": server.url + query, "endpoint_type": kind} | keys
    with pytest.raises(LabelError, match=r"price: \{input: 0, output: 0}"):
        rig(tmp_path, source, texts(50), budgets={"model_usd": 0.01}).ask()
    assert not server.requests
    assert rig(tmp_path, source | {"price": {"input": 0, "output": 0}}, budgets={"model_usd": 0.01}).ask().asked.all()


@pytest.mark.parametrize(
    ("signals", "budgets", "code", "waits"),
    [
        ([signal.SIGKILL], {}, -signal.SIGKILL, False),
        ([signal.SIGTERM], {}, -signal.SIGTERM, True),
        ([signal.SIGHUP, signal.SIGHUP], {}, -signal.SIGHUP, True),
        ([signal.SIGINT], {}, 130, True),
        ([signal.SIGINT], {"model_usd": 1}, 130, True),
        ([signal.SIGINT, signal.SIGINT], {}, 130, False),
    ],
)
def test_a_stopped_run_leaves_the_bill_on_record_or_more_if_it_cannot_wait(
    tmp_path, server, signals, budgets, code, waits
):
    answering = threading.Event()

    async def late(request):
        while not answering.is_set():
            await asyncio.sleep(0.01)
        return classify(request)

    server.respond = lambda request: late(request) if len(server.requests) > 40 else classify(request)
    path = write_project(tmp_path, {"base_url": server.url, "concurrency": 4} | PRICE, texts(200), budgets=budgets)
    # A shell starts its background jobs with Ctrl-C ignored, and nohup with SIGHUP ignored.
    script = "from signal import *; signal(SIGINT, default_int_handler); signal(SIGHUP, SIG_DFL)\n"
    script += "from potato_engine.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, "run", path], stderr=subprocess.PIPE, text=True) as process:
        while len(server.requests) < 44 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signals[0])
        next((line for line in process.stderr if "already paid for" in line), None)
        for number in signals[1:]:
            process.send_signal(number)
        if waits:
            answering.set()
        assert process.wait(20) == code
    bill, stopped = 50e-6 * len(server.requests), Rig(path)
    if waits:
        assert stopped.store.spent_usd() == pytest.approx(bill)
        assert stopped.answers().asked.sum() == len(server.requests)
    else:
        assert bill <= stopped.store.spent_usd() <= bill + 4 * 1e-3


def test_a_free_server_is_not_stopped_by_a_cap(tmp_path, server):
    assert rig(tmp_path, {"base_url": server.url}, texts(50), budgets={"model_usd": 1e-9}).ask().asked.all()
