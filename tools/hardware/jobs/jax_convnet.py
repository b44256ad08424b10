"""A convolutional network in JAX, with jax.profiler on for the middle third of its steps. It prints
how many GPU operations that timed."""

from pathlib import Path

import jax
import jax.numpy as jnp

Weights = dict[str, jax.Array]
images = jnp.ones((8, 16, 32, 32), "bfloat16")


def loss(weights: Weights) -> jax.Array:
    features = jax.lax.conv(images, weights["filter"], (1, 1), "SAME")
    return (jax.nn.relu(features).mean(axis=(2, 3)) @ weights["head"]).sum()


def descend(weights: Weights) -> Weights:
    gradients = jax.grad(loss)(weights)
    return {name: weight - 0.01 * gradients[name] for name, weight in weights.items()}


step = jax.jit(descend)
weights = {"filter": jnp.ones((32, 16, 3, 3), "bfloat16"), "head": jnp.ones((32, 8), "bfloat16")}
for _ in range(5):
    weights = jax.block_until_ready(step(weights))
with jax.profiler.trace("profile"):
    for _ in range(5):
        weights = jax.block_until_ready(step(weights))  # profiled
for _ in range(5):
    weights = jax.block_until_ready(step(weights))  # after

(file,) = Path("profile").rglob("*.xplane.pb")
planes = jax.profiler.ProfileData.from_file(str(file)).planes
lines = [line for plane in planes if "GPU" in plane.name for line in plane.lines]
streams = [line for line in lines if line.name.startswith("Stream")]
print(sum(event.duration_ns > 0 for stream in streams for event in stream.events))
