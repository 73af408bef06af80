"""The optimiser and the compiled step. Rates and step counts are data, so runs of one shape compile once."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, Int

from scaling.models.compiling import jit
from scaling.models.network import Program, surprise
from scaling.training.recipe import Recipe

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class State(NamedTuple):
    weights: nnx.State
    average: nnx.State  # of the weights over recent steps; this is what gets scored
    optimiser: optax.OptState


class Steps(NamedTuple):
    """The data of one call. Only the first `taken` steps count. Each batch comes in equal parts."""

    taken: Int[np.ndarray, ""]
    inputs: Int[np.ndarray, "steps parts B L"]
    targets: Int[np.ndarray, "steps parts B L"]
    rate: Float[np.ndarray, "steps"]
    averaging: Float[np.ndarray, "steps"]


def _role(path: jax.tree_util.KeyPath) -> str:
    name = jax.tree_util.keystr(path)
    return "matrix" if "blocks" in name else "output" if "unembed" in name else "embedding"


def _optimiser() -> optax.GradientTransformation:
    """The direction of a step: Muon for the blocks' matrices and Adam for the rest."""
    muon = optax.contrib.scale_by_muon(
        _NEWTON_SCHULZ,
        ns_steps=3,
        beta=0.9,
        weight_dimension_numbers=partial(jax.tree.map, lambda _: optax.contrib.MuonDimensionNumbers()),
    )
    adam = optax.scale_by_adam(b1=0.8, b2=0.99, eps=1e-10)
    return optax.partition(
        {"muon": muon, "adam": adam},
        partial(jax.tree.map_with_path, lambda path, _: "muon" if _role(path) == "matrix" else "adam"),
    )


_optimiser_shapes = jax.jit(_optimiser().init).eval_shape  # traced once for each shape


def start(weights: nnx.State) -> State:
    """The state before the first step, built on the host: every operation on a device would be compiled."""

    def initial(path: jax.tree_util.KeyPath, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        value = _NEWTON_SCHULZ if jax.tree_util.keystr(path).endswith("ns_coeffs") else 0
        return np.full(leaf.shape, value, leaf.dtype)

    return State(weights, weights, jax.tree.map_with_path(initial, _optimiser_shapes(weights)))


def peak_rates(recipe: Recipe) -> dict[str, float]:
    return {
        "matrix": recipe.matrix_rate,
        "embedding": recipe.embedding_rate,
        "output": recipe.output_rate,
        "decay": recipe.weight_decay,
    }


def _advance(
    program: Program, state: State, steps: Steps, peaks: dict[str, Array], alphabet: Array
) -> tuple[State, Float[Array, ""]]:
    """Take many steps in one call. Returns the new state and the mean training loss, in nats."""
    how = program.arithmetic

    def loss(weights: nnx.State, inputs: Array, targets: Array) -> Array:
        return surprise(program.logits(weights, inputs, alphabet), targets).mean()

    def mean_gradient(weights: nnx.State, inputs: Array, targets: Array) -> tuple[Array, nnx.State]:
        of_part, parts = partial(jax.value_and_grad(loss), weights), len(inputs)
        if parts == 1:
            return of_part(inputs[0], targets[0])

        def add(part: Any, total: Any) -> Any:
            return optax.tree.add_scale(total, 1 / parts, of_part(inputs[part], targets[part]))

        return jax.lax.fori_loop(0, parts, add, (jnp.zeros(()), optax.tree.zeros_like(weights)))

    def step(i: Any, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, total = carry
        nats, gradients = mean_gradient(state.weights, steps.inputs[i], steps.targets[i])
        directions, optimiser = _optimiser().update(gradients, state.optimiser)

        def move(path: jax.tree_util.KeyPath, weight: Array, direction: Array) -> Array:
            return weight - steps.rate[i] * (peaks[_role(path)] * direction + peaks["decay"] * weight)

        weights = jax.tree.map_with_path(move, state.weights, directions)
        average = optax.incremental_update(weights, state.average, steps.averaging[i])
        after = jax.tree.map(how.as_weights, State(weights, average, optimiser)), total + nats
        return optax.tree.where(i < steps.taken, after, carry) if how.accelerated else after

    # A GPU asks the host whether to go on after each turn of a loop, unless its length is fixed.
    turns = len(steps.rate) if how.accelerated else steps.taken
    state, total = jax.lax.fori_loop(0, turns, step, (state, jnp.zeros(())))
    return jax.tree.map(how.as_weights, state), how.everywhere(total / steps.taken)


advance = jit(_advance)


@jit
def advance_pack(program: Program, *lanes: Any) -> tuple[State, Float[Array, "lanes"]]:
    """`advance` for several runs. Each argument has one more axis, in front."""
    return jax.vmap(partial(_advance, program))(*lanes)
