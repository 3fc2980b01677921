"""Turn a model string into a chat model."""

import os
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from think_twice.models.chunked import PAPER_SAMPLING as PAPER_SAMPLING
from think_twice.models.hosted import load_hosted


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
            A hosted model thinks if it can, unless `reasoning_effort` is `"none"`.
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
        return _load_compatible(spec, base_url, api_key, sampling)
    return load_hosted(spec, sampling | ({"api_key": api_key} if api_key else {}))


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
    from think_twice.models.compatible import CompatibleModel, with_our_defaults

    parts = urlsplit(base_url)
    if parts.username or parts.password:
        raise ValueError("The base URL holds a user name or password. Pass the secret as the API key.")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
        raise ValueError("The base URL must look like http://127.0.0.1:8000/v1, with no query.")
    client = {option: sampling.pop(option) for option in ("timeout", "max_retries") if option in sampling}
    key = SecretStr(api_key) if api_key else None
    model = CompatibleModel(model_name=name, base_url=base_url, api_key=key, sampling=sampling, **client)
    return with_our_defaults(model)
