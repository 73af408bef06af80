from jax.experimental.pallas import tpu

from scaling.models import attention


def test_the_tpu_kernel_agrees_with_plain_attention_in_jaxs_interpreter():
    with tpu.force_tpu_interpret_mode():
        assert attention.agrees("pallas", 128, 64, packed=False)


def test_a_kernel_that_cannot_run_or_that_looks_across_stretches_is_not_used(monkeypatch):
    assert attention.best_kernel.__wrapped__("gpu", 64, 32, False) == "xla"
    monkeypatch.setitem(
        attention._KERNELS, "cudnn", lambda q, k, v, start_BxL: attention._xla(q, k, v, 0 * start_BxL)
    )
    assert not attention.agrees("cudnn", 64, 32, packed=True)


def test_cudnn_is_given_the_right_layout_and_mask(monkeypatch):
    """By JAX's portable implementation of the same call."""
    call = attention.jax.nn.dot_product_attention
    monkeypatch.setattr(
        attention.jax.nn,
        "dot_product_attention",
        lambda *heads, **how: call(*heads, **how | {"implementation": "xla"}),
    )
    assert attention.best_kernel.__wrapped__("gpu", 64, 32, True) == "cudnn"
