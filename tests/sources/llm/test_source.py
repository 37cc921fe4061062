"""What is sent, what is kept, and when it is asked again."""

import asyncio
import base64

import numpy as np
import pytest
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from potato_engine.config.sources.kinds import LlmSettings
from potato_engine.errors import EndpointError, LabelError
from potato_engine.sources.llm.http.servers import dialect, resolve
from tests.support.mock_server import Response, classify, completion, error, expected, serving, token
from tests.support.sources import rig, texts


def test_each_item_gets_the_models_label_and_confidence(tmp_path, server):
    answers = rig(tmp_path, {"base_url": server.url}, texts(200)).ask()
    labels, confidences = np.array([expected(text) for text in texts(200)]).T
    assert answers.label.tolist() == labels.tolist()
    assert answers.confidence == pytest.approx(confidences)
    assert answers.score == pytest.approx(np.log(confidences / (1 - confidences)))
    assert answers.probabilities.max(axis=1) == pytest.approx(confidences)
    assert answers.served_model == "mock"


def test_requests_and_the_mocks_replies_fit_the_openai_packages_types(tmp_path, server):
    rig(tmp_path, {"base_url": server.url, "examples": [{"text": "Fine.", "label": "neutral"}]}, texts(1)).ask()
    (request,) = server.requests
    checked = TypeAdapter(CompletionCreateParamsNonStreaming).validate_python(request.body)
    assert checked | {"messages": list(checked["messages"])} == request.body
    assert ChatCompletion.model_validate_json(classify(request).body).choices[0].logprobs


def test_identical_items_are_asked_once_and_in_the_order_given(tmp_path, server):
    answers = rig(tmp_path, {"base_url": server.url, "concurrency": 1}, ["a", "b", "a", "c"]).ask([3, 2, 0])
    assert server.texts == ["c", "a"]
    assert answers.asked.tolist() == [True, False, True, True]


def test_a_second_run_asks_only_for_new_and_edited_items(tmp_path, server):
    rig(tmp_path, {"base_url": server.url}, ["a", "b\nc", "d"]).ask()
    server.requests.clear()
    rig(tmp_path, {"base_url": server.url}, ["new", "b\r\nc ", "a", "d!"]).ask()
    assert sorted(server.texts) == ["d!", "new"]


@pytest.mark.parametrize(
    "change",
    [{"model": "other"}, {"instructions": "Be strict."}, {"temperature": 1}, {"revision": 2}, {"options": {"seed": 1}}],
)
def test_a_changed_model_or_prompt_is_a_new_version_and_is_asked_afresh(tmp_path, server, change):
    before = rig(tmp_path, {"base_url": server.url}, texts(3)).ask()
    after = rig(tmp_path, {"base_url": server.url} | change).ask()
    assert after.version != before.version
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("keys", "digest"),
    [
        ({}, "eda6d179538dff93"),
        ({"endpoint_type": "openrouter"}, "39d8323e56e305d8"),
        ({"endpoint_type": "vllm", "prompt": "{labels} {text}"}, "aadf786d767cb4e0"),
        ({"endpoint_type": "ollama", "confidence": "k_sample"}, "3da8212be583cc3a"),
        ({"endpoint_type": "anthropic", "examples": [{"text": "Oh.", "label": "neutral"}]}, "e056840b67f99ae2"),
    ],
)
def test_a_config_has_the_recipe_that_it_had_in_the_first_release(tmp_path, keys, digest):
    assert rig(tmp_path, keys, ["a"]).answers().version["prompt"].startswith(digest)


def test_the_version_stays_as_answers_arrive_and_as_the_address_changes(tmp_path, server):
    first = rig(tmp_path, {"base_url": server.url}, texts(3))
    before = first.answers().version
    first.ask()
    moved = rig(tmp_path, {"base_url": "${NOT_SET}", "api_key": "${NOT_SET}", "concurrency": 2, "timeout": 1}).ask()
    assert moved.version == before
    assert moved.asked.all()


def test_an_edit_to_a_column_that_only_the_model_reads_is_a_new_version(tmp_path, server):
    source = {"base_url": server.url, "prompt": "{labels}\n{hint}: {text}"}
    versions = [rig(tmp_path, source, {"text": ["a"], "hint": [hint]}).answers().version for hint in "xy"]
    assert versions[0] != versions[1]


def test_failed_items_alone_are_retried_and_that_is_a_new_version(tmp_path, server):
    server.respond = lambda request: completion(token("junk")) if request.text == "b" else classify(request)
    source = rig(tmp_path, {"base_url": server.url}, ["a", "b", "c", "b"])
    before = source.ask()
    assert (before.failures, source.recorded("reply")[1]) == ({"not a label": 2}, "junk")
    assert source.ask(retry_failed=True).version == before.version
    server.respond = classify
    server.requests.clear()
    source.ask()
    after = source.ask(retry_failed=True)
    assert (server.texts, after.failures) == (["b"], {})
    assert before.version != after.version == rig(tmp_path, {"base_url": server.url}).answers().version


def test_all_that_items_share_comes_before_the_item(tmp_path, server):
    source = {
        "base_url": server.url,
        "instructions": "Irony is negative.",
        "examples": [{"text": "Oh.", "label": "Neutral"}],
    }
    labels = [{"name": "positive", "description": "pleased"}, "negative", "neutral"]
    rig(tmp_path, source, ["one", "{text} two"], {"labels": labels}).ask()
    first, second = (request.body["messages"] for request in server.requests)
    assert first[:-1] == second[:-1]
    assert all(part in first[0]["content"] for part in ("writer feel?", "Irony is negative.", "positive: pleased"))
    assert [turn["content"] for turn in second[1:]] == ["Oh.", "neutral", "{text} two"]


def test_a_template_takes_several_columns_and_literal_braces(tmp_path, server):
    source = {"base_url": server.url, "prompt": "{description} {{x}}\n{labels}\n{title}: {text}"}
    rig(tmp_path, source, {"text": ["body"], "title": ["head"]}).ask()
    assert server.texts == ["How does the writer feel? {x}\n- positive\n- negative\n- neutral\nhead: body"]


def test_several_shown_fields_reach_the_model_by_name(tmp_path, server):
    rig(
        tmp_path, {"base_url": server.url}, {"text": ["body"], "title": ["head"], "gold": ["x"]}, fields=["title"]
    ).ask()
    assert server.texts == ["text: body\n\ntitle: head"]


@pytest.mark.parametrize("prompt", ["{txet}", "{text.__class__}", '{"label": 1}', "{text"])
def test_a_bad_template_is_refused_with_the_remedy(tmp_path, prompt):
    with pytest.raises(LabelError, match="literal brace"):
        rig(tmp_path, {"base_url": "${NOT_SET}", "prompt": prompt}, ["a"]).answers()


def test_each_label_of_a_multi_label_schema_is_its_own_question(tmp_path, server):
    server.respond = lambda _: completion(token("Yes", {"Yes": 0.8, "No": 0.2}))
    schema = {"annotation_type": "multiselect", "labels": ["price", "noise"]}
    assert rig(tmp_path, {"base_url": server.url}, ["a"], schema).ask().label.tolist() == [1]
    assert 'label "price" apply' in server.requests[0].body["messages"][0]["content"]


def test_images_are_sent_and_a_changed_image_is_asked_again(tmp_path, server):
    (tmp_path / "a.png").write_bytes(b"one")
    (tmp_path / "notes.txt").write_text("private")
    source = {"kind": "vlm", "model": "m", "base_url": server.url, "options": {"image_field": "picture"}}
    before = rig(tmp_path, source, {"picture": ["a.png", "notes.txt", "gone.png"]}).ask()
    assert before.failures == {"unreadable image": 2}
    assert server.texts == [[{"type": "image_url", "image_url": {"url": "data:image/png;base64,b25l"}}]]
    (tmp_path / "a.png").write_bytes(b"two")
    assert rig(tmp_path, source).ask().version != before.version
    assert len(server.requests) == 2


def test_an_empty_item_is_not_paid_for(tmp_path, server):
    assert rig(tmp_path, {"base_url": server.url}, ["a", None]).ask().failures == {"empty item": 1}
    assert server.texts == ["a"]


def test_samples_are_drawn_until_there_are_enough_from_a_server_that_ignores_n(tmp_path, server):
    replies = iter(["neutral", "positive", "neutral"])
    server.respond = lambda _: completion(text=next(replies))
    source = {"base_url": server.url, "endpoint_type": "vllm", "confidence": {"method": "k_sample", "samples": 3}}
    answers = rig(tmp_path, source, ["a"]).ask()
    assert (answers.label[0], answers.confidence[0]) == (2, 2 / 3)
    assert [(each.body.get("n"), each.body["temperature"]) for each in server.requests] == [
        (3, 0.7),
        (2, 0.7),
        (None, 0.7),
    ]


def test_a_verbalized_confidence_needs_no_logprobs(tmp_path, server):
    server.respond = lambda _: completion(text='{"label": "negative", "confidence": 70}')
    source = {"base_url": server.url, "confidence": "verbalized", "examples": [{"text": "Oh.", "label": "neutral"}]}
    answers = rig(tmp_path, source, texts(5)).ask()
    assert answers.confidence.tolist() == [0.7] * 5
    assert "logprobs" not in server.requests[0].body
    assert "Oh.\nIts label: neutral" in server.requests[0].body["messages"][0]["content"]


def test_asking_works_inside_a_running_event_loop(tmp_path, server):
    async def notebook():
        return rig(tmp_path, {"base_url": server.url}, texts(3)).ask()

    assert asyncio.run(notebook()).asked.all()


@pytest.mark.parametrize(
    ("refuses", "message", "sent"),
    [
        (
            lambda body: body["top_logprobs"] > 5,
            "Invalid value for 'top_logprobs': must be less than or equal to 5.",
            {"top_logprobs": 5},
        ),
        (
            lambda body: "max_tokens" in body,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            {"max_completion_tokens": 14},
        ),
        (
            lambda body: "reasoning_effort" not in body,
            "Unsupported parameter: 'logprobs' is not supported.",
            {"reasoning_effort": "none"},
        ),
    ],
)
def test_a_parameter_that_the_server_rejects_is_adapted_once(tmp_path, server, refuses, message, sent):
    server.respond = lambda request: error(400, message) if refuses(request.body) else classify(request)
    assert not rig(tmp_path, {"base_url": server.url}, texts(20)).ask().failures
    assert len(server.requests) == 21
    assert sent.items() <= server.requests[-1].body.items()


def test_a_model_that_rejects_n_is_sampled_one_reply_at_a_time(tmp_path, server):
    server.respond = lambda request: (
        error(400, "Unsupported parameter: 'n'") if "n" in request.body else classify(request)
    )
    source = {"base_url": server.url, "endpoint_type": "azure", "api_key": "key-1", "confidence": "k_sample"}
    assert rig(tmp_path, source, ["a"]).ask().confidence.tolist() == [1]
    assert [each.headers["api-key"] for each in server.requests] == ["key-1"] * 6


def test_a_tokenizer_with_no_thinking_switch_is_asked_without_it(tmp_path, server):
    refusal = error(400, "chat_template is not supported for Mistral tokenizers.")
    server.respond = lambda request: refusal if "chat_template_kwargs" in request.body else classify(request)
    assert not rig(tmp_path, {"base_url": server.url, "endpoint_type": "vllm"}, texts(5)).ask().failures
    assert len(server.requests) == 6


def test_a_model_that_cannot_see_stops_the_run_and_blames_no_image(tmp_path, server):
    server.respond = lambda request: (
        error(500, "image input is not supported") if "image_url" in str(request.text) else classify(request)
    )
    (tmp_path / "a.png").write_bytes(b"one")
    source = rig(tmp_path, {"kind": "vlm", "model": "m", "base_url": server.url}, ["a.png"])
    with pytest.raises(EndpointError, match="image input is not supported"):
        source.ask()
    assert not source.answers().asked.any()


def test_a_swapped_model_is_not_mixed_with_the_answers_on_record(tmp_path, server):
    rig(tmp_path, {"base_url": server.url}, texts(4)).ask([0, 1])
    server.respond = lambda _: completion(token("neutral"), model="other")
    source = rig(tmp_path, {"base_url": server.url})
    with pytest.raises(EndpointError, match=r"now served by other.*from mock"):
        source.ask()
    assert source.answers().asked.sum() == 2
    assert rig(tmp_path, {"base_url": server.url, "mixed_models": True}).ask().asked.all()


def address(**keys):
    return resolve(LlmSettings(id="a", kind="llm", model="m", **keys))[0]


@pytest.mark.parametrize(
    ("keys", "url"),
    [
        ({"endpoint_type": "vllm", "base_url": "http://gpu:8001"}, "http://gpu:8001/v1/chat/completions"),
        ({"endpoint_type": "ollama"}, "http://localhost:11434/v1/chat/completions"),
        ({"base_url": "http://gpu/api/v4/chat/completions/"}, "http://gpu/api/v4/chat/completions"),
        ({"endpoint_type": "azure", "base_url": "https://r.example"}, "https://r.example/openai/v1/chat/completions"),
        (
            {"endpoint_type": "azure", "base_url": "https://r.example/openai/deployments/d?api-version=1"},
            "https://r.example/openai/deployments/d/chat/completions?api-version=1",
        ),
    ],
)
def test_an_address_is_completed_as_its_server_expects(keys, url):
    assert address(**keys).url == url


def test_the_output_limit_has_the_name_that_each_server_reads():
    def name(**keys):
        return dialect(LlmSettings(id="a", kind="llm", model="m", **keys)).limit_name

    assert name() == "max_completion_tokens"
    assert name(endpoint_type="ollama") == name(base_url="http://localhost:11434/v1") == "max_tokens"


def test_openais_key_goes_to_openai_alone(monkeypatch, tmp_path, server):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    assert address().headers["Authorization"] == "Bearer sk-secret"
    for url in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://api.openai.com@x.example"):
        assert "sk-secret" not in str(address(base_url=url).headers)
    rig(tmp_path, {"base_url": server.url}, ["a"]).ask()
    assert "authorization" not in server.requests[0].headers


def test_a_redirect_does_not_take_the_key_elsewhere(tmp_path, server):
    with serving() as other:
        server.respond = lambda _: Response(status=307, headers={"Location": f"{other.url}/chat/completions"})
        with pytest.raises(EndpointError, match="redirect"):
            rig(tmp_path, {"base_url": server.url, "api_key": "sk-secret"}, ["a"]).ask()
    assert not other.requests


def test_an_unset_variable_is_reported_only_when_it_is_needed(tmp_path, server):
    source = rig(tmp_path, {"base_url": server.url, "api_key": "${NOT_SET}"}, ["a"])
    assert not source.answers().asked.any()
    with pytest.raises(LabelError, match="NOT_SET"):
        source.ask()
    assert not server.requests


@pytest.mark.parametrize("in_url", [False, True])
def test_a_secret_that_the_server_echoes_reaches_neither_the_ledger_nor_a_message(
    tmp_path, server, monkeypatch, in_url
):
    monkeypatch.setenv("SECRET", "hunter2-hunter2")
    keys = (
        {"base_url": server.url.replace("//", "//me:${SECRET}@")}
        if in_url
        else {"base_url": server.url, "api_key": "${SECRET}"}
    )

    def echo(request):
        said = f"{request.headers['authorization']} hunter2-hunter2"
        replies = {
            "a": completion(token(said)),
            "a0": classify(request),
            "b": error(400, f"maximum context length {said}"),
        }
        return replies.get(request.text, error(401, said))

    server.respond = echo
    source = rig(tmp_path, keys | {"concurrency": 1}, ["a0", "a", "b", "c"])
    with pytest.raises(EndpointError, match="key was not accepted") as raised:
        source.ask()
    written = "".join([*(path.read_text() for path in source.folder.path.rglob("*.jsonl")), str(raised.value)])
    assert written.count("[secret]") >= 3
    assert "hunter2" not in written
    assert base64.b64encode(b"me:hunter2-hunter2").decode() not in written
