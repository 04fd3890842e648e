"""The page shows each wrong answer of docs/findings.md, in its exporter and runtime, under the call that has it."""

import ast
from pathlib import Path

import pytest

from harness.environments.matrix import matrix
from harness.report.answers.tables import tables
from harness.report.timeline import Timeline

DOCS = Path(__file__).parents[2] / "docs"
NO_ONE_CALL = ""
# For each finding: a name that finds its subject, and the case or swept operator that shows it.
SHOWN = {
    "adaptive_pool_unbatched": ("adaptiveavgpool2d", "adaptive_avg_pool_unbatched"),
    "all_of_bytes": ("all", "all_of_bytes"),
    "angle_of_integers": ("angle", "angle"),
    "antialias_align_corners": ("interpolate", "_upsample_bilinear2d_aa"),
    "antialias_scale": ("interpolate", "_upsample_bilinear2d_aa"),
    "any_of_numbers": ("any", "any"),
    "arm_half_erf": ("erf", "erf_of_small_halves"),
    "atan2_negative_axis": ("atan2", "atan2_on_axes"),
    "atan2_of_nan": ("atan2", "atan2_of_nan"),
    "atan2_origin": ("atan2", "atan2_on_axes"),
    "attention_logsumexp": (NO_ONE_CALL, "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"),
    "attention_masked_row": ("sdpa", "attention_masked_row"),
    "avx2_saturation": (NO_ONE_CALL, "quantised_conv"),
    "batch_norm_training": ("batchnorm", "batch_norm_training"),
    "bce_large_logit": ("bcewithlogitsloss", "bce_with_large_logits"),
    "ceil_mode_divisor": ("avgpool", "avg_pool_ceil_mode"),
    "ceil_mode_shift": ("avgpool", "avg_pool_ceil_mode"),
    "circular_crop": ("pad", "pad_circular_crop"),
    "clamp_of_bytes": ("clamp", "clamp_of_bytes"),
    "cosine_small_vectors": ("cosinesimilarity", "cosine_similarity_of_small_vectors"),
    "cumsum_int32": ("cumsum", "cumsum_int32"),
    "diagonal_by_product": ("diagonal", "diagonal_beside_infinity"),
    "distance_eps": ("pairwisedistance", "pairwise_distance_eps"),
    "distance_without_abs": ("cdist", "cdist"),
    "div_mul_fusion": ("div", "div_mul_fusion"),
    "div_mul_fusion_integers": ("div", "div_mul_fusion_integers"),
    "divisor_override": ("avgpool2d", "avg_pool_divisor_override"),
    "double_scalar_rounded": ("sub", "sub_double_scalar"),
    "dropout_training": ("dropout", "nn.functional.dropout"),
    "empty_bag_max": ("embeddingbag", "embedding_bag_empty_max"),
    "erfcx": ("erfcx", "special.erfcx"),
    "floor_divide": ("floordivide", "floor_divide_negative"),
    "floor_of_large_integers": ("div", "div_of_large_integers"),
    "gather_to_slice_fusion": (NO_ONE_CALL, "index_by_negative_range"),
    "half_attention_mask": ("sdpa", "scaled_dot_product_attention_causal_half"),
    "half_batch_norm": ("batchnorm", "nn.functional.batch_norm"),
    "half_grid_sample": ("gridsample", "nn.functional.grid_sample"),
    "half_mean": ("mean", "mean_of_many_halves"),
    "half_sum_dtype": ("sum", "sum"),
    "index_put_repeated": ("indexput", "index_put_accumulate"),
    "label_smoothing": ("crossentropy", "cross_entropy_smoothed"),
    "layer_norm_fusion_power": (NO_ONE_CALL, "written_layer_norm_fourth_power"),
    "layer_norm_statistics": ("nativelayernorm", "native_layer_norm"),
    "log1p_small_value": ("log1p", "log1p_small_value"),
    "log_sigmoid": ("logsigmoid", "log_sigmoid_far_left"),
    "logaddexp_overflow": ("logaddexp", "logaddexp_overflow"),
    "logcumsumexp_underflow": ("logcumsumexp", "logcumsumexp"),
    "logsumexp_of_integers": ("logsumexp", "logsumexp"),
    "mask_put_accumulate": ("indexput", "index_put_accumulate_by_mask"),
    "mask_put_broadcast": ("indexput", "index_put"),
    "masked_select_broadcast": ("maskedselect", "masked_select"),
    "matmul_transpose_fusion": ("matmul", "matmul_transposed_by_vector"),
    "max_of_infinity": ("amax", "amax_of_infinity"),
    "max_pool_indices": ("maxpool1d", "max_pool_return_indices"),
    "narrow_from_the_end": ("narrow", "narrow_from_the_end"),
    "negative_indices": (NO_ONE_CALL, "index_split_axes"),
    "norm_keepdim": ("linalg.norm", "linalg.norm.subgradients_at_zero"),
    "normal_dtype": ("normal", "normal.in_place"),
    "opencv_hard_swish_fusion": ("hardsigmoid", "hardsigmoid_as_gate"),
    "opencv_layer_norm_offset": ("layernorm", "layer_norm_far_from_zero"),
    "opencv_negative_gather": (NO_ONE_CALL, "index_split_axes"),
    "opencv_resize_antialias": ("interpolate", "resize_antialias"),
    "opencv_softplus_fusion": ("log", "log_of_exponential_plus_number"),
    "openvino_ceil_divisor": ("avgpool", "avg_pool_ceil_mode"),
    "openvino_ceil_window": ("maxpool1d", "max_pool_window_in_padding"),
    "openvino_max_of_infinity": ("amax", "amax_of_infinity"),
    "openvino_narrow_types": ("add", "add_past_32_bits"),
    "openvino_resize_antialias": ("interpolate", "resize_antialias"),
    "openvino_rms_norm_fusion": (NO_ONE_CALL, "rms_norm_without_keepdim"),
    "openvino_where_nan": ("where", "where_quotient_is_nan"),
    "randint_like_dtype": ("randintlike", "randint_like"),
    "remainder_large_quotient": ("remainder", "remainder_large_quotient"),
    "resize_antialias": ("interpolate", "resize_antialias"),
    "resize_of_doubles": ("interpolate", "interpolate_doubles"),
    "resize_scale": ("interpolate", "nearest_fractional_scale"),
    "rms_norm_fusion": (NO_ONE_CALL, "rms_norm_without_keepdim"),
    "rms_norm_fusion_rank": (NO_ONE_CALL, "written_rms_norm_wide_eps"),
    "roll_past_the_end": ("roll", "roll_past_the_end"),
    "scalar_gains_axis": ("log10", "log10"),
    "scatter_max_of_infinity": ("scatterreduce", "scatter_reduce_max_of_infinity"),
    "scatter_mean": ("scatterreduce", "scatter_reduce"),
    "shift_of_bytes": ("bitwiseleftshift", "bitwise_left_shift_of_bytes"),
    "small_constant_dropped": ("log", "log_with_epsilon"),
    "softmax_dtype": ("logsoftmax", "log_softmax.with_dtype"),
    "softplus_threshold": ("softplus", "softplus_threshold"),
    "specialized_length": (NO_ONE_CALL, "mean_by_len"),
    "traced_python_value": ("item", "item_as_factor"),
    "unfold_empty_batch": ("unfold", "nn.functional.unfold"),
    "unique_inverse": ("unique", "unique_inverse"),
    "var_keepdim": ("var", "var_keepdim_without_dim"),
    "var_large_correction": ("var", "var_large_correction"),
    "webgpu_half_erf": ("erf", "erf_of_small_halves"),
    "webgpu_half_mean": ("mean", "mean_of_many_halves"),
    "webgpu_layer_norm_offset": ("layernorm", "layer_norm_far_from_zero"),
    "webgpu_logsumexp": ("logsumexp", "logsumexp_large"),
    "write_through_alias": (NO_ONE_CALL, "fill_through_view"),
}
EXPORTERS = {"TORCHSCRIPT": ["torchscript"], "DYNAMO": ["dynamo"], "BOTH": ["torchscript", "dynamo"]}
TARGETS = {"webgpu": "ort:webgpu", "arm": "ort-arm64", "avx2": "ort-avx2"}


def documented():
    """Yield each finding's name with an exporter and a runtime that have it. A target's one node has no exporter."""
    for node in ast.parse((DOCS / "findings.py").read_text(encoding="utf-8")).body:
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            exporters, runtime = node.decorator_list[0].args
            yield from ((node.name, exporter, runtime.id) for exporter in EXPORTERS[exporters.id])
    for node in ast.parse((DOCS / "target_findings.py").read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "FINDINGS":
            for name, finding in zip(node.value.keys, node.value.values, strict=True):
                yield name.value, "dynamo", TARGETS[finding.args[0].value]


@pytest.fixture(scope="module")
def wrong(published):
    """Each wrong answer of the newest torch, as every name of its subject with its function and its lane."""
    return {
        (name, cell.function, cell.exporter, cell.runtime)
        for subject, entries in tables(published, Timeline(published))
        for entry in entries
        for caveat in entry.support.caveats
        if caveat.shortfall == "wrong" and entry.lane.export_type == "ONNX"
        for cell in (published.cells[entry.cells[place]] for place in caveat.cells)
        if cell.torch == matrix().versions[-1]
        for name in (*subject.names, NO_ONE_CALL)
    }


def test_every_finding_is_a_wrong_answer_of_its_call(wrong):
    findings = list(documented())
    assert {name for name, _, _ in findings} == SHOWN.keys()
    assert [(name, *lane) for name, *lane in findings if (*SHOWN[name], *lane) not in wrong] == []
