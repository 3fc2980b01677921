"""Turn a model string into a chat model."""

import os
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr, ValidationError

from think_twice.core.errors import describe

PAPER_SAMPLING: dict[str, Any] = {"temperature": 0.6, "top_p": 0.95}


def load_model(
    spec: str, *, base_url: str | None = None, api_key: str | None = None, **sampling: Any
) -> BaseChatModel:
    """Load the chat model that `spec` names.

    Args:
        spec: `provider:name` for LangChain's `init_chat_model`, or `local:REPO_OR_FOLDER` to run
            in this process. With `base_url`, the name that the server gives the model.
        base_url: An OpenAI-compatible server, such as `http://127.0.0.1:8000/v1`.
        api_key: The key for that server or provider. No other key is ever sent to `base_url`.
        **sampling: `temperature`, `max_tokens` and the like. Local and base-URL models default to
            the paper's settings; hosted providers reject parts of those, and keep their own.
    """
    if not isinstance(spec, str) or not spec.removeprefix("local:").strip():
        raise ValueError(f"The model must be 'provider:name' or 'local:REPO_OR_FOLDER', got {spec!r}.")
    if api_key and not (api_key.isascii() and api_key.strip().isprintable()):
        raise ValueError("The API key holds a line break or a character outside ASCII. Copy it again.")
    api_key = api_key.strip() if api_key else None
    if spec.startswith("local:"):
        if base_url:
            raise ValueError(f"{spec} runs in this process, but a base URL is set too. Use one or the other.")
        return _load_embedded(spec.removeprefix("local:"), PAPER_SAMPLING | sampling)
    if base_url:
        return _load_compatible(spec, base_url, api_key, PAPER_SAMPLING | sampling)
    return _load_hosted(spec, sampling | ({"api_key": api_key} if api_key else {}))


def _load_embedded(name: str, sampling: dict[str, Any]) -> BaseChatModel:
    os.environ.setdefault("RUST_LOG", "off")  # Read on import. The engine logs to stdout, where answers go.
    try:
        from think_twice.models.embedded import EmbeddedModel
    except ModuleNotFoundError as error:
        raise ImportError(
            f"local: models need the `local` extra ({error.name} is missing). "
            "In a clone of think-twice, run: pip install '.[local]'"
        ) from None
    return EmbeddedModel(model_name=name, sampling=sampling)


def _load_compatible(
    name: str, base_url: str, api_key: str | None, sampling: dict[str, Any]
) -> BaseChatModel:
    from think_twice.models.compatible import CompatibleModel

    parts = urlsplit(base_url)
    if parts.username or parts.password:
        raise ValueError("The base URL holds a user name or password. Pass the secret as the API key.")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
        raise ValueError("The base URL must look like http://127.0.0.1:8000/v1, with no query.")
    client = {option: sampling.pop(option) for option in ("timeout", "max_retries") if option in sampling}
    key = SecretStr(api_key) if api_key else None
    return CompatibleModel(model_name=name, base_url=base_url, api_key=key, sampling=sampling, **client)


def _load_hosted(spec: str, settings: dict[str, Any]) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    provider = spec.partition(":")[0]
    if provider == "huggingface":  # That client returns the prompt as part of the reply.
        raise ValueError(f"Use 'local:{spec.partition(':')[2]}' to run a Hugging Face model.")
    if provider == "ollama" and "max_tokens" in settings:  # That client ignores the usual name.
        settings["num_predict"] = settings.pop("max_tokens")
    if provider in ("openai", "azure_openai"):  # Its defaults: wait forever, and accept a cut stream.
        settings = {"timeout": 3600, "require_finish_signal": True, "stream_usage": True} | settings
        settings.setdefault("stream_chunk_timeout", settings["timeout"])
    try:
        model: BaseChatModel = init_chat_model(spec, **settings)
    except ImportError:
        raise  # LangChain's message names the package to install.
    except Exception as error:
        raise ValueError(f"Cannot load the model {spec!r}. {_why_not_loaded(error)}") from None
    return model


def _why_not_loaded(error: Exception) -> str:
    if isinstance(error, ValidationError):  # Its full text would show the key.
        return " ".join(each["msg"] for each in error.errors())
    if "Unable to infer" in str(error):
        return "Write it as 'provider:name' or 'local:REPO_OR_FOLDER', or give the base URL that serves it."
    return describe(error)
