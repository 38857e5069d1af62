"""Random checkpoints in the makers' layout, small enough for any test, and windows to try them on."""

import json
from functools import partial

import numpy as np
from safetensors.numpy import save_file

WIDTH, HIDDEN, HEADS, SIZE, PATCH = 16, 24, 2, 4, 4
INNER = HEADS * SIZE
SHARED = {
    "model_type": "t5",
    "d_model": WIDTH,
    "d_ff": HIDDEN,
    "d_kv": SIZE,
    "num_heads": HEADS,
    "num_layers": 2,
    "layer_norm_epsilon": 1e-6,
    "feed_forward_proj": "relu",
    "vocab_size": 2,
    "pad_token_id": 0,
    "reg_token_id": 1,
}
PATCHING = {"context_length": 64, "input_patch_size": PATCH, "input_patch_stride": PATCH, "use_reg_token": True}
TENTHS = [tenth / 10 for tenth in range(1, 10)]
CONFIGS = {
    "chronos_bolt": {
        "architectures": ["ChronosBoltModelForForecasting"],
        "chronos_pipeline_class": "ChronosBoltPipeline",
        "chronos_config": PATCHING | {"prediction_length": 8, "quantiles": TENTHS},
        "num_decoder_layers": 1,
        "relative_attention_num_buckets": 8,
        "relative_attention_max_distance": 10,
        "decoder_start_token_id": 0,
    },
    "chronos2": {
        "architectures": ["Chronos2Model"],
        "chronos_pipeline_class": "Chronos2Pipeline",
        "chronos_config": PATCHING
        | {"output_patch_size": PATCH, "max_output_patches": 2, "quantiles": [0.01, *TENTHS, 0.95]}
        | {"time_encoding_scale": 64, "use_arcsinh": True},
        "rope_theta": 10000.0,
    },
}


def write_checkpoint(model, folder, seed=0):
    """For `model=chronos_bolt` or `model=chronos2`. Returns the folder, for `model.checkpoint`."""
    random, arrays = np.random.RandomState(seed), {}  # this generator's numbers never change

    def draw(name, *shape, mean=0.0):
        arrays[name] = random.normal(mean, 0.7 / np.sqrt(shape[-1]), shape).astype(np.float32)

    norm = partial(draw, mean=1.0)

    def patch_mlp(name, inputs, outputs):
        for part, shape in {
            "hidden": (HIDDEN, inputs),
            "output": (outputs, HIDDEN),
            "residual": (outputs, inputs),
        }.items():
            draw(f"{name}.{part}_layer.weight", *shape)
            draw(f"{name}.{part}_layer.bias", shape[0])

    def stack(name, blocks, attentions, feed_forward):
        for block in range(blocks):
            for index, kind in enumerate([*attentions, feed_forward]):
                layer = f"{name}.block.{block}.layer.{index}"
                norm(f"{layer}.layer_norm.weight", WIDTH)
                shapes = dict.fromkeys("qkv", (INNER, WIDTH)) | {"o": (WIDTH, INNER)}
                if kind == feed_forward:
                    shapes = {"wi": (HIDDEN, WIDTH), "wo": (WIDTH, HIDDEN)}
                for part, shape in shapes.items():
                    draw(f"{layer}.{kind}.{part}.weight", *shape)
        norm(f"{name}.final_layer_norm.weight", WIDTH)

    config = SHARED | CONFIGS[model]
    levels = len(config["chronos_config"]["quantiles"])
    draw("shared.weight", 2, WIDTH)
    if model == "chronos_bolt":
        patch_mlp("input_patch_embedding", 2 * PATCH, WIDTH)
        patch_mlp("output_patch_embedding", WIDTH, 8 * levels)
        stack("encoder", 2, ["SelfAttention"], "DenseReluDense")
        stack("decoder", 1, ["SelfAttention", "EncDecAttention"], "DenseReluDense")
        for name in ("encoder", "decoder"):
            draw(f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias.weight", 8, HEADS)
    else:
        patch_mlp("input_patch_embedding", 3 * PATCH, WIDTH)
        patch_mlp("output_patch_embedding", WIDTH, PATCH * levels)
        stack("encoder", 2, ["self_attention", "self_attention"], "mlp")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    return folder


def sample_windows(rows, horizon, shared=False):
    """target and past [time, series], known [time + horizon, series]: whole, with gaps, and of three values.

    If `shared`, all series have the same known covariate.
    """
    random, time = np.random.RandomState(1), np.arange(rows + horizon)[:, None]
    known = random.normal(size=(rows + horizon, 3))
    target = (50 + 0.05 * time + 8 * np.sin(time * 2 * np.pi / 12) + 3 * known)[:rows] + random.normal(size=(rows, 3))
    past = random.poisson(3, (rows, 3)).astype(float)
    target[rows // 2 : rows // 2 + rows // 5, 1] = target[::7, 1] = past[-9:, 1] = np.nan
    target[:-3, 2] = np.nan
    return target, past, known[:, [0, 0, 0]] if shared else known
