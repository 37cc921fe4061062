"""The pacer against servers that are simulated on a clock of their own."""

import heapq
import random
from collections import deque

import pytest

from potato_engine.sources.llm.http.pacing import Pacer


def simulate(latency, slots, *, reject=False, ceiling=None, timeout=60, seconds=30, stray=0.0):
    """The share of the server's capacity that was used, the 429s for each item, and the levels that were taken."""
    chance, items = random.Random(0), int(seconds * slots / latency)
    pacer, now = Pacer(ceiling, timeout), latency
    pacer.open(latency, now)
    queue, events, levels = deque(), [], []
    sent = done = running = resting = due = refused = 0

    def send():
        nonlocal resting, refused
        if (reject and running + len(queue) >= slots) or chance.random() < stray:
            pacer.pushed_back(now)
            resting, refused = resting + 1, refused + 1
            heapq.heappush(events, (now + chance.uniform(0.1, 0.6), -1.0, 0))
        else:
            queue.append((now, running + len(queue) + 1))

    while done < items:
        while running + len(queue) + resting < pacer.level and sent < items:
            sent += 1
            send()
        while queue and running < slots:
            running += 1
            heapq.heappush(events, (now + latency * chance.uniform(0.9, 1.1), *queue.popleft()))
        now, started, load = heapq.heappop(events)
        if started < 0 and running and running + len(queue) + resting > pacer.level:
            due += 1
        elif started < 0:
            resting -= 1
            send()
        else:
            pacer.replied(started, now, load, running + len(queue))
            running, done = running - 1, done + 1
            if due:
                due, resting = due - 1, resting - 1
                send()
            elif running + len(queue) < pacer.level and sent < items:
                sent += 1
                send()
        levels.append(pacer.level)
    return items * latency / slots / now, refused / items, levels


@pytest.mark.parametrize("reject", [False, True])
@pytest.mark.parametrize(("latency", "slots"), [(0.05, 1), (0.05, 8), (0.05, 100), (0.5, 16), (0.5, 200)])
def test_nine_tenths_of_a_servers_capacity_are_used_by_default(latency, slots, reject):
    used, refusals, _ = simulate(latency, slots, reject=reject)
    assert used >= 0.9
    assert refusals < 1


def test_stray_rate_limits_do_not_throttle_a_server_that_has_room():
    assert simulate(0.5, 100, stray=0.1, seconds=60)[0] >= 0.9


@pytest.mark.parametrize("latency", [1, 2, 8, 20])
def test_a_slow_server_with_one_slot_is_not_given_a_queue_that_would_time_out(latency):
    assert max(simulate(latency, 1, timeout=60, seconds=2000)[2]) * latency < 45


def test_a_slow_model_with_many_slots_is_kept_busy():
    assert max(simulate(25, 100, timeout=60, seconds=2000)[2]) >= 100


def test_a_timeout_lowers_the_level_only_among_slow_replies():
    pacer = Pacer(None, 60)
    pacer.open(0.1, 0)
    pacer.timed_out(0, 60)
    assert pacer.level == 32
    pacer.replied(10, 60, 32, 32)
    pacer.timed_out(0, 60)
    assert pacer.level == 16


def test_a_given_concurrency_is_never_passed():
    assert set(simulate(0.05, 100, ceiling=6, seconds=1)[2]) == {6}
