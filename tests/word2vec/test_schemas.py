"""Users' programs and saved models depend on these signatures."""

from support.schemas import assert_schema_is


def test_schema_is_fixed():
    assert_schema_is(
        "word2vec_step_(Tensor(a!) w_in, Tensor(b!) w_out, Tensor inputs, Tensor input_offsets, "
        "Tensor targets, Tensor labels, Tensor target_offsets, Tensor lr, *, bool update_out=True) "
        "-> Tensor"
    )
