import json

import pytest

from helpers import ROOT
from think_twice.settings import Settings
from wire import Wire


@pytest.fixture
def read(monkeypatch):
    def read(flags=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"THINK_TWICE_{name}", value if isinstance(value, str) else json.dumps(value))
        return Settings.read(flags)

    return read


def test_model_options_reach_the_model_and_flags_win_by_name(read, wire):
    flags = {"model": "m", "base_url": wire.play(["4"]).url, "model_options": {"reasoning_effort": "high"}}
    settings = read(flags, MODEL_OPTIONS={"reasoning_effort": "low", "seed": 3, "top_p": None})
    settings.load_model(temperature=0).invoke("Q")
    sent = {"reasoning_effort": "high", "seed": 3, "temperature": 0, "max_tokens": 32768}
    assert sent.items() <= wire.requests[0].items()
    assert "top_p" not in wire.requests[0]
    assert sent.items() <= settings.sampling(temperature=0).items()


def test_a_released_run_has_the_same_sampling(read):
    stored = json.loads((ROOT / "tests/stored/run-format-1/run.json").read_text())["settings"]
    assert read(stored, TIMEOUT=5).sampling() == stored["sampling"]


@pytest.mark.parametrize("options", [{}, {"reasoning_effort": None}])
def test_a_released_run_of_a_hosted_model_has_the_same_sampling(read, options):
    settings = read({"model": "anthropic:claude-haiku-4-5", "max_tokens": 900, "model_options": options})
    assert settings.sampling(temperature=0.6) == {"temperature": 0.6, "max_tokens": 900}


def test_sampling_holds_no_secret(read):
    options = {"default_headers": {"X": "hush"}, "aws_session_token": "hush", "extra_body": {"key": "hush"}}
    options["mcp_servers"] = [{"name": "tickets", "authorization_token": "hush"}]
    settings = read(MODEL="m", BASE_URL="http://127.0.0.1:1/v1", API_KEY="hush", MODEL_OPTIONS=options)
    assert "hush" not in repr(settings) + repr(settings.sampling())


def test_a_providers_options_do_not_follow_a_flag_elsewhere(read):
    variables = {"MODEL": "openai:gpt-5", "MODEL_OPTIONS": {"default_headers": {"X": "hush"}}}
    assert read({"model": "openai:gpt-5-mini"}, **variables).model_options
    assert not read({"model": "m", "base_url": "http://127.0.0.1:1/v1"}, **variables).model_options


@pytest.mark.parametrize(
    ("variables", "flags", "keeps"),
    [
        ({"BASE_URL": "http://127.0.0.1:1/v1"}, {"base_url": "http://127.0.0.1:2/v1"}, False),
        ({"BASE_URL": "http://127.0.0.1:1/v1"}, {"base_url": "http://127.0.0.1:1/v1/", "model": "m"}, True),
        ({"MODEL": "openai:gpt-5"}, {"base_url": "http://127.0.0.1:2/v1"}, False),
        ({"MODEL": "gpt-5"}, {"model": "anthropic:claude-haiku-4-5"}, False),
        ({"MODEL": "gpt-5"}, {"model": "openai:gpt-5-mini"}, True),
        ({}, {"model": "anthropic:claude-haiku-4-5"}, True),
    ],
)
def test_the_key_stays_where_the_environment_says(read, variables, flags, keeps):
    assert bool(read(flags, API_KEY="hush", **variables).api_key) == keeps


def ask_the_other(settings, option):
    settings.load_other_models(settings.load_model())[option].invoke("Q")


@pytest.mark.parametrize("option", ["second_opinion", "escalate_to", "reader"])
@pytest.mark.parametrize(
    ("main", "other"), [("m", "qwen3:8b"), ("m", "gpt-5"), ("openai:gpt-5", "openai:gpt-5-mini")]
)
def test_a_model_on_the_same_server_shares_its_key_and_options(read, wire, option, main, other):
    variables = {"MODEL": main, "BASE_URL": wire.play(["4"]).url, option.upper(): other}
    ask_the_other(read(API_KEY="hush", MODEL_OPTIONS={"seed": 3}, **variables), option)
    assert (wire.requests[0]["model"], wire.requests[0]["seed"]) == (other, 3)
    assert wire.headers[0]["Authorization"] == "Bearer hush"


@pytest.mark.parametrize("option", ["second_opinion", "escalate_to", "reader"])
@pytest.mark.parametrize("main", ["m", "anthropic:claude-haiku-4-5", "openai:gpt-4.1"])
def test_another_provider_gets_only_its_own_key(read, wire, monkeypatch, option, main):
    with Wire(["4"]) as openai:
        monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
        monkeypatch.setenv("OPENAI_API_KEY", "its-own")
        variables = {
            "MODEL": main,
            "BASE_URL": wire.url * (main == "m"),
            option.upper(): "openai:gpt-4.1-mini",
        }
        headers = {"extra_headers" if main == "m" else "default_headers": {"X-Pass": "hush"}}
        ask_the_other(read(API_KEY="hush", MODEL_OPTIONS=headers, MAX_TOKENS=77, **variables), option)
    sent, is_the_same = openai.headers[0], main.startswith("openai:")
    assert sent["Authorization"] == ("Bearer hush" if is_the_same else "Bearer its-own")
    assert ("hush" in repr([sent, openai.requests]), wire.requests) == (is_the_same, [])
    assert openai.requests[0]["max_completion_tokens"] == 77 or option == "reader"


def test_two_models_of_unknown_providers_share_no_key(read, monkeypatch):
    monkeypatch.setattr("think_twice.settings.load_model", lambda name, api_key, **_: [name, api_key])
    settings = read(MODEL="a", ESCALATE_TO="b", API_KEY="hush")
    assert settings.load_other_models(settings.load_model()) == {"escalate_to": ["b", None]}


@pytest.mark.parametrize(
    ("text", "meant"), [("true", True), ("1", True), ("m", True), ("none", False), ("a, true", ["a", "m"])]
)
def test_the_variable_for_second_opinions(read, text, meant):
    assert read(MODEL="m", SECOND_OPINION=text).other_models() == {"second_opinion": meant}
    assert read({"second_opinion": ["b"]}).other_models() == {"second_opinion": "b"}


def test_the_vote_has_only_what_is_set(read):
    assert read().vote() == {}
    assert read({"parallel": 2, "lead": None}, MAX_CHAINS=8, PARALLEL=4).vote() == {
        "max_chains": 8,
        "parallel": 2,
    }


@pytest.mark.parametrize(
    ("options", "variables", "cause"),
    [
        ({}, {"LEAD": "0"}, "THINK_TWICE_LEAD must be a positive"),
        ({}, {"MODEL_OPTIONS": "seed=1"}, "must be a JSON object"),
        ({}, {"MODEL_OPTIONS": "[1]"}, "must be a JSON object"),
        ({"api_key": "k"}, {}, "Set THINK_TWICE_API_KEY"),
        ({"max_tokens": "lots"}, {}, "max_tokens must be"),
        ({"openai_api_base": "http://127.0.0.1:1"}, {}, "takes no address"),
        ({"model_provider": "groq"}, {}, "takes no address"),
        ({"client_kwargs": {"proxy": "http://127.0.0.1:1"}}, {}, "takes no address"),
    ],
)
def test_a_bad_setting_is_named(read, options, variables, cause):
    with pytest.raises(ValueError, match=cause):
        read({"model_options": options}, **variables).sampling()
