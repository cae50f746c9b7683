"""PyTorch's ops: ATen's, with the overload only where it matters, and the higher-order ones."""

import re

from graphtool.ir.dialects import aten_layers, formulas, hlo, jaxpr, layers
from graphtool.ir.dialects.facts import NOTHING, Cost, Facts, Kind, Operation, Table, Trait, akin_to, rows, same_as
from graphtool.ir.dialects.layers import akin_by_rule, each_operand, each_result

UPDATED = "graphtool.updated"
"""Not PyTorch's: its first operand, once the others have been written over parts of it through other views."""
WRITTEN = ("written", "true")
"""Marks a result that PyTorch's op does not return: an operand after the op has written to it."""
NAME_SEPARATOR = ", "
"""Between the further names of a tied weight, which stand as its input's own name."""

_KNOWN = hlo.OPS | jaxpr.OPS
# A custom op is `library.name.overload`. Arithmetic on sizes is Python's own.
_OTHER_OP = re.compile(r"\w+\.\w+\.(?:default|out|[A-Z]\w*)|(?:operator|math|torch)\.[\w.]+")


def _scaled_sum(op: Operation) -> Cost:
    return Cost(2 * op.size if op.attribute("alpha") else op.size)


def _product(op: Operation, left: int = 0, has_bias: bool = False) -> Cost:
    """The last axis of the `left` operand is summed over."""
    if op.attribute("alpha") or op.attribute("beta"):
        raise ValueError("a scaled product is not counted")
    return Cost(2 * op.size * op.operands[left][-1] + (op.size if has_bias else 0))


def _clamp(op: Operation) -> Cost:
    return Cost(op.size * (len(op.operands) - 1))


def _power(op: Operation) -> Cost:
    """A rule does not see the exponent. A Python number is nearly always a small integer, and takes a product."""
    return Cost(op.size)


def _index_put(op: Operation) -> Cost:
    return Cost(op.operand_size(-1)) if op.attribute("accumulate") == "True" else NOTHING


def _pools(axes: int) -> Table:
    most, mean = f"max_pool{axes}d", f"avg_pool{axes}d"
    rules = {
        f"{most},{most}_with_indices,adaptive_{most}": aten_layers.pooling(layers.max_pool, axes),
        f"{mean},adaptive_{mean},_adaptive_{mean}": aten_layers.pooling(layers.average_pool, axes),
        # The forward pass has kept where each maximum was.
        f"{most}_with_indices_backward,adaptive_{most}_backward": each_operand(Cost(1)),
        f"{mean}_backward,_adaptive_{mean}_backward": aten_layers.pooling(layers.average_pool_gradient, axes, True),
    }
    return akin_by_rule(_KNOWN, "reduce_window", rules)


def _activations(spellings: dict[str, str]) -> Table:
    rules = {own: layers.activation(name) for own, name in spellings.items()}
    gradients = {f"{own}_backward": layers.activation_gradient(name) for own, name in spellings.items()}
    return akin_by_rule(_KNOWN, "exp", rules | gradients)


OPS: Table = {
    **same_as(
        _KNOWN,
        """abs acos acosh asin asinh atan atan2 atanh ceil cos cosh empty eq erf erfc exp exp2 expm1 floor ge gt le
        lgamma log log1p lt mul ne neg rsqrt sign sin sinh sqrt square stack tan tanh
        and=__and__,__iand__,bitwise_and,logical_and or=__or__,__ior__,bitwise_or,logical_or not=bitwise_not,logical_not
        xor=__xor__,__ixor__,bitwise_xor,logical_xor div=div.Tensor,div.Scalar,reciprocal logistic=sigmoid
        max=clamp_min,max.other,maximum,relu min=clamp_max,min.other,minimum reduce_prod=prod reduce_sum=sum
        reduce_max=amax,max.default,max.dim reduce_min=amin,min.default,min.dim convert=to,_to_copy
        select=masked_fill,where.self,where.Scalar,where.ScalarOther,where.ScalarSelf broadcast=expand,broadcast_to
        copy=clone,contiguous,lift_fresh_copy stop_gradient=alias,detach
        transpose=movedim,mT,numpy_T,permute,t,transpose
        reshape=_unsafe_view,flatten,reshape,squeeze,unflatten,unsqueeze,view.default slice=narrow,select,slice
        gather=embedding,gather,index,index_select concatenate=cat,concat,concatenate pad=constant_pad_nd,pad,tril,triu
        split=chunk,split,split_with_sizes,unbind reverse=flip,roll tile=repeat,tile pad=copy,fill,zero
        argmax argmin pow top_k=topk convert=type_as broadcast=broadcast_tensors,expand_as gather=_unsafe_index
        reshape=reshape_as,view_as split=split_copy,tensor_split,unsafe_chunk,unsafe_split
        transpose=pixel_shuffle,pixel_unshuffle,swapaxes tile=repeat_interleave.self_int
        pad=reflection_pad1d,reflection_pad2d,replication_pad1d,replication_pad2d,select_backward,slice_backward
        empty=empty_like,empty_strided,new_empty,new_empty_strided iota=scalar_tensor
        sign=sgn slice=diagonal gather=im2col,unfold pad=diagonal_backward
        iota=arange,eye,full,full_like,new_full,new_ones,new_zeros,ones,ones_like,zeros,zeros_like""",
    ),
    **akin_to(_KNOWN, "add", _scaled_sum, Trait.COMMUTES),
    **akin_to(_KNOWN, "sub=sub,rsub", _scaled_sum),
    **akin_to(_KNOWN, "dot=matmul,mm,bmm,mv,dot", _product),
    **akin_to(_KNOWN, "dot=linear", lambda op: _product(op, has_bias=len(op.operands) > 2)),
    **akin_to(_KNOWN, "dot=addmm,baddbmm", lambda op: _product(op, left=1, has_bias=True)),
    **akin_by_rule(
        _KNOWN,
        "dot",
        {
            "einsum": aten_layers.einsum,
            "tensordot": aten_layers.tensordot,
            "bilinear": aten_layers.bilinear,
            "outer": formulas.elementwise,
            "scaled_dot_product_attention,_scaled_dot_product_flash_attention_for_cpu": aten_layers.attention,
            "_scaled_dot_product_flash_attention_for_cpu_backward": aten_layers.attention_gradient,
            # The overloads for a packed sequence take other operands.
            "lstm.input,lstm_cell": aten_layers.recurrence(layers.LSTM_GATES, states=2),
            "gru.input,gru_cell": aten_layers.recurrence(layers.GRU_GATES),
            "rnn_tanh.input,rnn_tanh_cell": aten_layers.recurrence(Cost(1, 1)),
            "rnn_relu.input,rnn_relu_cell": aten_layers.recurrence(Cost(2)),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "conv",
        {
            "conv1d,conv2d,conv3d,convolution": aten_layers.convolution,
            "conv_transpose1d,conv_transpose2d,conv_transpose3d": lambda op: aten_layers.convolution(op, True),
            "convolution_backward": aten_layers.convolution_gradient,
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "reduce",
        {
            "softmax,_softmax,_safe_softmax": aten_layers.along_dim(layers.softmax),
            "log_softmax,_log_softmax": aten_layers.along_dim(layers.log_softmax),
            "_softmax_backward_data": aten_layers.along_dim(layers.softmax_gradient),
            "_log_softmax_backward_data": aten_layers.along_dim(layers.log_softmax_gradient),
            "layer_norm,native_layer_norm": aten_layers.layer_norm,
            "rms_norm,_fused_rms_norm": lambda op: aten_layers.layer_norm(op, layers.rms_norm),
            "group_norm,native_group_norm": aten_layers.group_norm,
            "batch_norm,native_batch_norm,_native_batch_norm_legit": aten_layers.batch_norm,
            "_native_batch_norm_legit_no_training": aten_layers.batch_norm,
            "instance_norm": aten_layers.instance_norm,
            "native_layer_norm_backward,native_group_norm_backward": aten_layers.norm_gradient,
            "native_batch_norm_backward": aten_layers.norm_gradient,
            "all,any": formulas.reduction,
            "mean": each_operand(Cost(1)),
            "var,var_mean": lambda op: layers.variance(op.operand_size()),
            "std,std_mean": lambda op: layers.variance(op.operand_size()).plus(Cost(0, op.size)),
            "logsumexp": lambda op: Cost(3 * op.operand_size(), op.operand_size() + op.size),
            "linalg_vector_norm": aten_layers.vector_norm,
            "cross_entropy_loss": aten_layers.cross_entropy,
            "nll_loss,nll_loss_nd,nll_loss_forward,nll_loss2d_forward": aten_layers.picked_loss,
            "nll_loss_backward,nll_loss2d_backward": lambda op: Cost(2 * op.operand_size(2)),
            "mse_loss,l1_loss": aten_layers.loss(Cost(2)),
            "mse_loss_backward": each_result(Cost(3)),
            "huber_loss,smooth_l1_loss": aten_layers.loss(Cost(8)),
            "huber_loss_backward,smooth_l1_loss_backward": each_result(Cost(5)),
            "kl_div": aten_layers.loss(Cost(3, 1)),
            "cosine_similarity": aten_layers.cosine_similarity,
            "_weight_norm,_weight_norm_interface": lambda op: layers.rms_norm(op.size, op.operand_size(1), affine=0),
            "_weight_norm_interface_backward": each_result(Cost(5)),
            "binary_cross_entropy": aten_layers.loss(Cost(6, 2)),
            "binary_cross_entropy_with_logits": aten_layers.loss(Cost(11, 2)),
        },
    ),
    **_pools(1),
    **_pools(2),
    **_pools(3),
    **_activations(
        {name: name for name in ("celu", "elu", "leaky_relu", "log_sigmoid", "mish", "selu", "silu", "softplus")}
        | {"hardsigmoid": "hard_sigmoid", "hardswish": "hard_swish", "hardtanh": "relu6", "relu6": "relu6"}
        | {"log_sigmoid_forward": "log_sigmoid", "prelu": "leaky_relu", "_prelu_kernel": "leaky_relu"}
    ),
    **akin_by_rule(
        _KNOWN,
        "exp",
        {
            "gelu": aten_layers.gelu,
            "gelu_backward": lambda op: aten_layers.gelu(op, layers.activation_gradient),
            "rrelu,rrelu_with_noise": aten_layers.random_leaky_relu,
            "rrelu_with_noise_backward": layers.activation_gradient("leaky_relu"),
            "glu": each_result(Cost(4, 1)),
            "glu_backward": each_operand(Cost(8, 1)),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "clamp",
        {
            "clamp,clip": _clamp,
            "threshold,threshold_backward,native_dropout_backward": each_result(Cost(2)),
            "hardshrink,hardshrink_backward,softshrink,softshrink_backward": each_result(Cost(3)),
            "sigmoid_backward,tanh_backward,lerp": each_result(Cost(3)),
            "addcmul,addcdiv": lambda op: Cost(op.size * (3 if op.attribute("value") else 2)),
            "diff": lambda op: Cost(op.size * int(op.attribute("n", "1"))),
            "nan_to_num": each_result(Cost(6)),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "rng",
        {
            "dropout,native_dropout": aten_layers.dropout,
            "alpha_dropout": aten_layers.alpha_dropout,
            "feature_dropout": aten_layers.feature_dropout,
            "bernoulli,normal,rand,rand_like,randint,randn,randn_like,uniform": each_result(layers.DRAW),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "gather",
        {
            "upsample_nearest1d,upsample_nearest2d,upsample_nearest3d": formulas.only_moves,
            "upsample_linear1d": each_result(layers.interpolation(1)),
            "upsample_bilinear2d": each_result(layers.interpolation(2)),
            "upsample_trilinear3d": each_result(layers.interpolation(3)),
        },
    ),
    **akin_by_rule(
        _KNOWN,
        "scatter",
        {
            "index_put,_unsafe_index_put": _index_put,
            "index_add,scatter_add": lambda op: Cost(op.operand_size(2)),
            "embedding_dense_backward,col2im,unfold_backward": each_operand(Cost(1)),
            "reflection_pad1d_backward,reflection_pad2d_backward": each_operand(Cost(1)),
            "replication_pad1d_backward,replication_pad2d_backward": each_operand(Cost(1)),
            "scatter.src,scatter.value,index_copy,select_scatter,slice_scatter": formulas.only_moves,
        },
    ),
    **akin_to(_KNOWN, "pow=pow.Tensor_Scalar", _power),
    **akin_to(_KNOWN, "log=log2,log10", each_result(Cost(1, 1))),
    **akin_to(_KNOWN, "div=div,floor_divide rem=fmod,remainder round=round,trunc", formulas.elementwise),
    **akin_to(_KNOWN, "is_finite=isfinite,isinf,isnan", formulas.elementwise),
    **akin_to(_KNOWN, "cumsum cumprod", lambda op: layers.running_total(op, int(op.attribute("dim")))),
    **rows("_assert_scalar _assert_tensor_metadata sym_size", Kind.OTHER, traits=Trait.FREE),
    **akin_to(_KNOWN, "dot=gru,lstm,rnn_relu,rnn_tanh scatter sort=argsort,sort rng=multinomial,randperm"),
}
_HIGHER_ORDER = same_as(_KNOWN, "cond while=while_loop scan=scan,map_impl")


def look_up(op: str) -> Facts | None:
    """None for another dialect's op. One that is not listed keeps its whole name: `aten.select` is not XLA's."""
    if op == UPDATED:
        return Facts("updated", Kind.INDEXING, traits=int(Trait.VIEW))
    library, _, rest = op.partition(".")
    if library == "higher_order":
        return _HIGHER_ORDER.get(rest, Facts(op))
    if library != "aten":
        return Facts(op) if _OTHER_OP.fullmatch(op) else None
    name, _, overload = rest.partition(".")
    # `add_` is `add` in place.
    name = name if name.endswith("__") else name.removesuffix("_")
    return OPS.get(f"{name}.{overload}") or OPS.get(name, Facts(op))
