"""Starts or joins Ray."""

import logging
import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import platformdirs

from uavlit.errors import UserError
from uavlit.io.files import write_atomically
from uavlit.io.process import environment, unless_set

LOCAL = "local"


@contextmanager
def ray_cluster(address: str | None = None, **options: Any) -> Iterator[ModuleType]:
    """The `ray` module, connected for the length of the block. `options` go to `ray.init`.

    No address, or "local", starts a private instance that talks to nothing but this machine.
    A connection that the caller already has is used as it is, and left open.
    """
    private = address in (None, LOCAL)
    # Ray reads these when it is imported.
    variables = unless_set(
        {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` makes it build a new environment
        }
    )
    loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if private else {}  # on Linux too
    with environment(variables | loopback):
        import ray

        if ray.is_initialized():
            yield ray
            return
        options = {"logging_level": logging.WARNING} | options
        if private:
            _start(ray, options)
        else:
            try:
                ray.init(address=address, **options)
            except (ConnectionError, ValueError) as error:
                raise UserError(
                    f"Cannot join the Ray cluster at {address}: {error} Check --address, or leave it out to run here."
                ) from None
        try:
            yield ray
        finally:
            ray.shutdown()


def _start(ray: ModuleType, options: dict[str, Any]) -> None:
    """Even with usage statistics off, Ray's head asks three clouds' metadata addresses where it is running.

    It does not if ~/ray_bootstrap_config.yaml exists, so it is started with a home that has one.
    Workers get the real home back, for the user's caches and logins, and so must be told where Ray made its token.
    """
    home = platformdirs.user_cache_path("uavlit") / "ray_home"
    token = os.environ.get("RAY_AUTH_TOKEN_PATH", str(home / ".ray" / "auth_token"))
    runtime_env = options.get("runtime_env", {})
    variables = {"HOME": str(Path.home()), "RAY_AUTH_TOKEN_PATH": token} | runtime_env.get("env_vars", {})
    options = {"include_dashboard": False} | options | {"runtime_env": runtime_env | {"env_vars": variables}}
    write_atomically(home / "ray_bootstrap_config.yaml", "{}\n")
    with environment({"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(address=LOCAL, **options)
