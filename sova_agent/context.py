"""What a single run may choose. It never supplies a path, a URL or a key."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from sova_agent.errors import InputError
from sova_agent.modes import MODES

_PACK_DESCRIPTION = "The pack to follow, among those that the host registered."


class SovaContext(BaseModel):
    """A run's overrides. A field that is None keeps the agent's setting.

    Raises:
        InputError: If a key is unknown or a value is invalid.
    """

    model_config = ConfigDict(extra="forbid")

    pack: str | None = Field(None, description=_PACK_DESCRIPTION)
    mode: str | None = Field(
        None,
        description="fast makes no model call, balanced one round, paper scores the top level.",
        json_schema_extra={"enum": [*MODES, None]},
    )
    top_k: int | None = Field(None, ge=1, le=100, description="How many principles may steer.")
    threshold: int | None = Field(
        None, ge=0, le=100, description="The score that a principle needs to pass the gate."
    )

    def __init__(
        self, *, sova: SovaContext | Mapping[str, Any] | None = None, **fields: Any
    ) -> None:
        if not isinstance(sova, SovaContext | Mapping | None):
            raise InputError(f"The context's `sova` field must be a mapping, not {sova!r}.")
        try:
            super().__init__(**dict(sova or {}) | fields)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"The context key '{problem['loc'][0]}' is invalid: {problem['msg']}. "
                f"The keys are {', '.join(SovaContext.model_fields)}."
            ) from None


def read_context(context: Any) -> SovaContext:
    """Return SoVA's part of a run's context. In a host's own context it is the `sova` field."""
    if isinstance(context, SovaContext):
        return context
    is_mapping = isinstance(context, Mapping)
    return SovaContext(sova=context.get("sova") if is_mapping else getattr(context, "sova", None))


def create_context_schema(pack_names: Iterable[str]) -> type[SovaContext]:
    """Return `SovaContext` with `pack_names` as an enum, for Studio's form."""
    extra: dict[str, Any] = {"enum": [*pack_names, None]}
    field = Field(None, description=_PACK_DESCRIPTION, json_schema_extra=extra)
    return create_model("SovaContext", __base__=SovaContext, pack=(str | None, field))
