"""Failing endpoints, failing items, caps and killed runs."""

import asyncio
import json
import math
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from email.utils import formatdate
from itertools import count, cycle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from potato_engine.errors import EndpointError, LabelError
from potato_engine.sources.llm import client
from potato_engine.sources.llm.http import faults
from potato_engine.sources.llm.http.faults import Kind
from potato_engine.sources.llm.http.faults import classify as classify_fault
from tests.support.mock_server import TIMED_OUT, Model, Response, classify, completion, error, expected, serving, token
from tests.support.sources import Rig, rig, texts, write_project

PRICE = {"input": 1000, "output": 1000}
USD_EACH = 0.041
OVERFLOW = json.loads((Path(__file__).parent / "replies" / "context_overflow.json").read_text())["body"]


def after(good, then):
    """A server that answers so many requests, and then does something else."""
    seen = count()
    return lambda request: classify(request) if next(seen) < good else then(request)


async def hang(_):
    await asyncio.Event().wait()


def time_out(_):
    return Response(status=TIMED_OUT)


def test_a_dead_endpoint_gives_one_message_and_blames_no_item(tmp_path, dead_url):
    source = rig(tmp_path, {"base_url": dead_url}, texts(50))
    with pytest.raises(EndpointError, match=r"127\.0\.0\.1.*cannot connect.*Start the server"):
        source.ask()
    assert not source.answers().asked.any()


def test_a_server_that_never_replies_is_waited_for_no_longer_than_the_timeout(tmp_path, server):
    server.respond = hang
    with pytest.raises(EndpointError, match=r"no reply in 0\.05 s"):
        rig(tmp_path, {"base_url": server.url, "timeout": 0.05}, ["a"]).ask()


@pytest.mark.parametrize("good", [0, 40])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda _: error(500, "CUDA out of memory"), "CUDA out of memory"),
        (lambda _: error(503), "server busy"),
        (lambda _: error(400, "no such parameter"), "no such parameter"),
        (lambda _: error(404, "The model does not exist"), "Check model"),
        (lambda _: error(429, "You exceeded your quota", "insufficient_quota"), "quota is used up"),
        (lambda _: error(429, retry_after="86400"), "for the next 86,400 s"),
        (lambda _: Response(b"<html>Welcome</html>"), "unreadable reply"),
        (time_out, "no reply in"),
    ],
)
def test_an_endpoint_that_fails_every_request_stops_the_run_and_keeps_its_progress(
    tmp_path, server, good, fault, message
):
    server.respond = after(good, fault)
    # One at a time: a failure that overtakes a good reply is rightly taken for the item's own.
    source = rig(tmp_path, {"base_url": server.url, "concurrency": 1}, texts(100), runtime={"retries": 1})
    with pytest.raises(EndpointError, match=message):
        source.ask()
    assert (source.answers().asked.sum(), source.answers().failures) == (good, {})


@pytest.mark.parametrize("place", [0, 29])
@pytest.mark.parametrize(
    ("fault", "reason", "tries"),
    [
        (lambda _: Response(OVERFLOW, 400), "too long", 1),
        (lambda _: error(400, "filtered", "content_filter"), "refused", 1),
        (lambda _: error(400, "invalid character"), "rejected", 1),
        (lambda _: error(500), "server error", 3),
        (lambda _: Response({"error": {"code": 502, "message": "provider down"}}), "server error", 3),
        (lambda _: Response(b"{}" * 50, cut=True), "connection lost", 3),
        (time_out, "timeout", 3),
    ],
)
def test_one_bad_item_never_stops_a_run(tmp_path, server, place, fault, reason, tries):
    bad = texts(30)[place]
    server.respond = lambda request: fault(request) if request.text == bad else classify(request)
    source = rig(tmp_path, {"base_url": server.url}, texts(30), runtime={"retries": 2})
    answers = source.ask()
    assert answers.asked.all()
    assert answers.failures == {reason: 1}
    assert np.flatnonzero(np.isnan(answers.label)).tolist() == [place]
    assert server.texts.count(bad) == tries


def test_an_outage_that_passes_costs_no_item(tmp_path, server, monkeypatch):
    monkeypatch.setattr(client, "OUTAGE_PATIENCE", math.inf)

    def outage(request):
        return classify(request) if server.texts.count("ok") > 3 else error(500)

    server.respond = after(20, outage)
    answers = rig(tmp_path, {"base_url": server.url}, texts(100)).ask()
    assert answers.asked.all()
    assert not answers.failures


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(tmp_path, server):
    times = []

    def limited(request):
        times.append(time.monotonic())
        return error(429, "Quota exceeded per minute", retry_after_ms="50") if len(times) < 5 else classify(request)

    server.respond = limited
    assert not rig(tmp_path, {"base_url": server.url}, ["a"], runtime={"retries": 0}).ask().failures
    assert np.diff(times).min() >= 0.05


def gemini(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "7s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return json.dumps([{"error": {"code": 429, "message": message, "details": details}}])


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (429, gemini("GenerateRequestsPerMinutePerProject"), Kind.RATE),
        (429, gemini("GenerateRequestsPerDayPerProject"), Kind.FATAL),
        (403, '{"statusCode": 403, "message": "Token quota is exceeded. Try again in 3 days."}', Kind.FATAL),
        (402, '{"error": {"code": 402, "message": "Insufficient credits"}}', Kind.FATAL),
        (403, '{"error": {"code": 403, "message": "Your input was flagged"}}', Kind.ITEM),
        (400, '{"error": {"message": "This model\'s maximum context length is 4096 tokens"}}', Kind.ITEM),
        (400, '{"object": "error", "message": "Input length exceeds the maximum allowed length"}', Kind.ITEM),
        (422, '{"error": "Input validation error: `inputs` must have less than 1024 tokens"}', Kind.ITEM),
        (422, '{"error": "Input validation error: `top_n_tokens` must be >= 0 and <= 5"}', Kind.REJECTED),
        (503, '{"error": {"message": "The request queue is full."}}', Kind.BUSY),
    ],
)
def test_each_servers_errors_are_understood(status, text, kind):
    assert classify_fault(status, {}, text).kind is kind


def test_a_server_that_says_not_to_retry_is_obeyed():
    assert classify_fault(500, {"x-should-retry": "false"}, "").kind is Kind.REJECTED


def test_a_wait_is_read_in_each_form(monkeypatch):
    monkeypatch.setattr(faults, "time", SimpleNamespace(time=lambda: 5000))
    assert classify_fault(429, {}, gemini("PerMinute")).wait == 7
    assert classify_fault(429, {"retry-after": "3", "retry-after-ms": "2500"}, "").wait == 2.5
    assert classify_fault(429, {"retry-after": formatdate(6000, usegmt=True)}, "").wait == 1000
    assert classify_fault(429, {"retry-after": "soon"}, "").wait is None


@pytest.mark.parametrize("text", ["positive", "I think so"])
@pytest.mark.parametrize("items", [1, 500])
def test_a_server_with_no_logprobs_stops_the_run_at_the_probe(tmp_path, server, text, items):
    server.respond = lambda _: completion(text=text)
    source = rig(tmp_path, {"base_url": server.url, "confidence": "logprob"}, texts(items))
    with pytest.raises(EndpointError, match=r"no logprobs.*k_sample"):
        source.ask()
    assert len(server.requests) <= 3
    assert not source.answers().asked.any()


def test_a_reply_in_ten_without_logprobs_is_counted_and_has_no_confidence(tmp_path, server):
    server.respond = lambda request: completion(text="neutral") if request.text.endswith("0") else classify(request)
    answers = rig(tmp_path, {"base_url": server.url}, texts(101)).ask()
    assert answers.failures == {"no logprobs": 11}
    assert np.flatnonzero(np.isnan(answers.score)).tolist() == list(range(0, 101, 10))


def test_a_model_that_thinks_past_its_limit_stops_the_run_at_the_probe(tmp_path, server):
    server.respond = lambda _: completion(token("<think>"), token("Well"), finish="length")
    with pytest.raises(EndpointError, match="Raise max_tokens"):
        rig(tmp_path, {"base_url": server.url, "max_tokens": 50}, texts(100)).ask()
    assert len(server.requests) == 3


def test_replicas_share_the_work_and_a_dead_or_busy_one_is_passed_over(tmp_path, dead_url):
    async def stall(request):
        while len(second.requests) < 200:
            await asyncio.sleep(0.001)
        return classify(request)

    with serving(after(2, stall)) as first, serving() as second:
        answers = rig(tmp_path, {"base_url": [dead_url, first.url, second.url], "concurrency": 8}, texts(300)).ask()
    assert not answers.failures
    assert sorted(text for text in first.texts + second.texts if text != "ok") == texts(300)
    assert len(first.requests) > 2
    assert len(second.requests) >= 200


def test_the_cap_holds_with_many_in_flight_and_a_higher_one_goes_on(tmp_path, server):
    server.respond = Model(latency=0.01)
    source = {"base_url": server.url, "price": PRICE, "concurrency": 64}
    capped = rig(tmp_path, source, texts(200), budgets={"model_usd": 5})
    with pytest.raises(LabelError, match=r"model_usd.*Raise it") as raised:
        capped.ask()
    assert raised.value.exit_code == 2
    assert 4.5 < capped.store.spent_usd() == pytest.approx(USD_EACH * len(server.requests))
    assert capped.store.spent_usd() <= 5
    assert capped.answers().asked.sum() == len(server.requests)
    assert rig(tmp_path, source, budgets={"model_usd": 10}).ask().asked.all()
    assert len(server.requests) == 200


def test_a_cap_on_a_hosted_model_needs_its_price(tmp_path):
    source = rig(tmp_path, {"base_url": "https://models.example/v1"}, ["a"], budgets={"model_usd": 5})
    with pytest.raises(LabelError, match="price"):
        source.source.require_price()


def start(path):
    # A shell starts its background jobs with Ctrl-C ignored.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += f"from tests.support.sources import *; Rig(Path({str(path)!r})).ask()"
    return subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[3], stderr=subprocess.DEVNULL)


def stop_at(process, server, requests, how):
    while len(server.requests) < requests and process.poll() is None:
        time.sleep(0.001)
    process.send_signal(how)
    try:
        process.wait(300)
    finally:
        process.kill()


def test_with_faults_and_kills_each_item_ends_with_one_record_and_the_cap_holds(tmp_path, server):
    kinds = [error(429, retry_after_ms="20"), error(500), Response(b"<html>"), Response(b"<html>", cut=True)]
    # An item's first request alone may fail, so that nothing depends on the order in which requests arrive.
    pending, served = dict(zip(texts(400)[5::5], cycle(kinds))), Counter()

    def respond(request):
        served[request.text] += request.text not in pending
        return pending.pop(request.text, None) or classify(request)

    server.respond = respond
    source = {"base_url": server.url, "price": PRICE, "concurrency": 16}
    path = write_project(tmp_path, source, texts(400), budgets={"model_usd": 25})
    for how in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        stop_at(start(path), server, len(server.requests) + random.Random(how).randrange(20, 80), how)
    capped = Rig(path)
    with pytest.raises(LabelError, match="model_usd"):
        capped.ask()
    assert USD_EACH * served.total() <= capped.store.spent_usd() <= 25
    finished = rig(tmp_path, source)
    answers = finished.ask()
    assert finished.recorded("item") == finished.pool.ids.to_list()
    assert answers.label.tolist() == [expected(text)[0] for text in texts(400)]
    assert served.total() <= 400 + 3 * 16


def test_ctrl_c_ends_a_run_without_waiting_for_replies(tmp_path, server):
    server.respond = after(10, hang)
    path = write_project(tmp_path, {"base_url": server.url, "concurrency": 4, "timeout": 3600}, texts(50))
    stop_at(start(path), server, 14, signal.SIGINT)
    assert (Rig(path).answers().asked.sum(), len(server.requests)) == (10, 14)
