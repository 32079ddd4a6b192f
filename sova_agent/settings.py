"""Settings from environment variables, including the cache and state directories."""

from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from sova_agent.errors import InputError


class Settings(BaseSettings):
    """The `SOVA_*` environment variables.

    Raises:
        InputError: A variable has an invalid value.
    """

    model_config = SettingsConfigDict(env_prefix="SOVA_", env_ignore_empty=True)

    model: str | None = None
    base_url: str | None = None
    api_key: SecretStr | None = None
    timeout: float = Field(300, gt=0)
    cpu_threads: int | None = Field(None, gt=0)
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("sova"))
    state_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("sova"))

    def __init__(self) -> None:
        try:
            super().__init__()
        except ValidationError as error:
            detail = error.errors()[0]
            raise InputError(f"SOVA_{detail['loc'][0]}".upper() + f": {detail['msg']}.") from None
