"""What a Chronos checkpoint's config.json says. Anything that these networks do not implement is refused."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt, model_validator

from forecastlab.support.settings import Positive


class Patching(BaseModel):
    context_length: PositiveInt
    input_patch_size: PositiveInt
    input_patch_stride: PositiveInt
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]]
    use_reg_token: Literal[True]

    @model_validator(mode="after")
    def _supported(self) -> "Patching":
        output_patch_size = getattr(self, "output_patch_size", self.input_patch_size)
        if self.input_patch_stride != self.input_patch_size or output_patch_size != self.input_patch_size:
            raise ValueError("patches must be of one size and must not overlap")
        if self.quantiles != sorted(set(self.quantiles)) or 0.5 not in self.quantiles[1:-1]:
            raise ValueError("quantiles must ascend and hold 0.5 between others")
        return self


class Config(BaseModel):
    chronos_config: Patching
    d_model: PositiveInt
    d_ff: PositiveInt
    d_kv: PositiveInt
    num_heads: PositiveInt
    num_layers: PositiveInt
    layer_norm_epsilon: Positive
    feed_forward_proj: Literal["relu"]

    @property
    def inner(self) -> int:
        """The width of all heads together."""
        return self.num_heads * self.d_kv


class BoltPatching(Patching):
    prediction_length: PositiveInt


class BoltConfig(Config):
    chronos_config: BoltPatching
    num_decoder_layers: PositiveInt
    relative_attention_num_buckets: Annotated[int, Field(ge=4)]
    relative_attention_max_distance: PositiveInt
    decoder_start_token_id: Literal[0]


class Chronos2Patching(Patching):
    output_patch_size: PositiveInt
    max_output_patches: PositiveInt
    time_encoding_scale: PositiveInt | None = None
    use_arcsinh: bool = False


class Chronos2Config(Config):
    chronos_config: Chronos2Patching
    rope_theta: Positive
