"""The attentive networks in NumPy, block by block. `w` is a network's layer, and gives only its weights."""

import numpy as np
from scipy.special import expit, softmax

from forecastlab.kernels.launching.memory import read


def affine(w, x):
    return x @ read(w.weight) + read(w.bias)


def relu(x):
    return np.maximum(x, 0)


def standard(x, eps):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def norm(w, x):
    return standard(x, 1e-6) * read(w.scale) + read(w.shift)


def gate_parts(w, rows):
    return dict(zip(w.rows, np.split(rows, np.cumsum(list(w.rows.values()))[:-1]), strict=True))


def gate(w, x, channel=0, activation=relu):
    part = gate_parts(w, read(w.weight)[channel])

    def lin(name, x):
        return x @ part[name][:-1] + part[name][-1]

    a, skip = lin("hidden", x), lin("skip", x) if x.shape[-1] == 1 else x
    return standard(skip + lin("value", activation(a)) * expit(lin("gate", a)), 1e-3) * part["scale"] + part["shift"]


def select(w, x):
    v = np.array([gate(w.mix, x[..., [k]], k, lambda a: np.where(a > 0, a, np.expm1(a))) for k in range(x.shape[-1])])
    shares = 1 if len(v) == 1 else softmax(v @ read(w.mix.scorer)[:-1], axis=0)[..., None]
    return gate(w.gate, (shares * v).sum(0))


def positions(length, width):
    waves = (np.sin, np.cos)
    return np.array([[waves[c % 2](t / 10000 ** (2 * (c // 2) / width)) for c in range(width)] for t in range(length)])


def attention(w, x, context, causal=False):
    q, k, v = (np.split(affine(m, y), w.heads, -1) for m, y in ((w.query, x), (w.key, context), (w.value, context)))
    hidden = np.triu(np.full((x.shape[-2], context.shape[-2]), -np.inf), 1) if causal else 0
    heads = [softmax(q[h] @ k[h].swapaxes(-1, -2) / q[h].shape[-1] ** 0.5 + hidden, -1) @ v[h] for h in range(w.heads)]
    return affine(w.output, np.concatenate(heads, -1))


def lstm(w, x):
    h = cell = np.zeros((len(x), 64))
    states = []
    for now in x.swapaxes(0, 1):
        i, f, g, o = np.split(now @ read(w.input_weight) + h @ read(w.state_weight) + read(w.bias), 4, -1)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        states.append(h := expit(o) * np.tanh(cell))
    return np.stack(states, 1)


def inputs(w, batch):
    history = select(w.history, batch["history"])
    (size, lookback, width), horizon = history.shape, batch["future"].shape[1]
    future = select(w.future, batch["future"]) if w.future else np.zeros((size, horizon, width))
    static = select(w.static, batch["static"]) if w.static else np.zeros((size, 0))
    known = np.concatenate([static[:, None].repeat(horizon, 1), future + positions(horizon, width)], -1)
    return history + positions(lookback, width), known


def attentive(w, batch):
    """For a lookback of at most 16, whose coarse scale is pairs of rows."""
    history, known = inputs(w.inputs, batch)
    states, q = lstm(w.lstm, history), relu(affine(w.steps, known))
    if c := w.cross:
        q = norm(
            c.norm, q + gate(c.gate, attention(c.attention, affine(c.steps, q), affine(c.states, states[:, -10:])))
        )
    z = q
    if h := w.hierarchy:
        pairs = [states[:, max(0, end - 2) : end].mean(1) for end in range(states.shape[1], 1, -2)] or [states[:, 0]]
        z = z + attention(h.fine, q, affine(h.recent, states[:, -10:]))
        z = z + attention(h.coarse, q, affine(h.blocks, np.stack(pairs, 1)))
    if w.memory:
        z = z + attention(w.memory.attention, z, read(w.memory.table))
    z = norm(w.norm, q + attention(w.attention, z, z))
    return affine(w.head, relu(affine(w.summary, z[:, -1])))


def transformer(w, batch):
    """Fed the true previous targets."""

    def reading(w, x, context, causal=False):
        return norm(w.add.norm, x + attention(w.attention, x, context, causal))

    def feed_forward(w, x):
        return norm(w.add.norm, x + affine(w.output, relu(affine(w.hidden, x))))

    encoded, known = inputs(w.inputs, batch)
    for first, second in w.encoder:
        encoded = feed_forward(second, reading(first, encoded, encoded))
    previous = np.c_[batch["history"][:, -1, 0], batch["target"][:, :-1]]
    x = affine(w.steps, np.concatenate([known, previous[..., None]], -1))
    x = reading(w.history, reading(w.earlier, x, x, causal=True), encoded)
    return affine(w.head, feed_forward(w.feed_forward, x))[..., 0]
