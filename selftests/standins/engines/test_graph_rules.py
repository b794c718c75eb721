"""The stand-in refuses what TensorRT refuses, when TensorRT does, and in its words."""

import pytest
import torch
from rig.networks import Network, bind, ints, random, run

from trtllm_gate.records import signatures
from trtllm_gate.standins.cuda.memory import address_of
from trtllm_gate.standins.engines import tensorrt as trt
from trtllm_gate.standins.errors import NoStandIn

ANY = (1, 4, 200)
SUM = trt.ElementWiseOperation.SUM


@pytest.fixture
def net():
    return Network()


def signatures_in(log):
    return {signature.id for signature in signatures.find(log)}


def add(net, left, right):
    return net.layers.add_elementwise(left, right, SUM)


def executes(context, **inputs):
    output = torch.empty(1000)
    bind(context, **inputs)
    context.set_tensor_address("output", address_of(output))
    return context.execute_async_v3(0)


def test_a_broadcast_is_checked_at_each_step_and_the_context_survives(net, capfd):
    layer = add(net, net.input("tokens", ANY), net.input("tasks", ANY))
    layer.name = "embedding/ELEMENTWISE_SUM_0"
    context = net.context(layer)

    assert not executes(context, tokens=random(128), tasks=random(2))

    log = capfd.readouterr().err
    assert "[TRT] [E] IExecutionContext::enqueueV3: Error Code 7" in log
    assert "embedding/ELEMENTWISE_SUM_0" in log
    assert "Broadcast has incompatible dimensions: 2 != 128 && 2 != 1 && 128 != 1" in log
    assert signatures_in(log) == {"broadcast"}
    assert run(context, tokens=torch.zeros(128), tasks=torch.ones(1)).tolist() == [1] * 128


def test_an_output_has_no_shape_when_the_inputs_disagree(net, capfd):
    context = net.context(add(net, net.input("rows", ANY), net.input("positions", ANY)))
    bind(context, rows=random(15), positions=random(30))

    with pytest.raises(ValueError, match="should return >= 0"):
        tuple(context.get_tensor_shape("output"))
    assert signatures_in(capfd.readouterr().err) == {"broadcast"}


def test_a_slice_stretches_one_element_and_not_two(net, capfd):
    tasks, tokens = net.input("tasks", ANY), net.input("tokens", ANY)
    size, one = net.layers.add_shape(tasks).get_output(0), net.constant([1])
    spare = net.layers.add_elementwise(size, one, trt.ElementWiseOperation.SUB).get_output(0)
    stride = net.layers.add_elementwise(spare, one, trt.ElementWiseOperation.MIN).get_output(0)
    layer = net.layers.add_slice(tasks, [0], [1], [1])
    layer.set_input(2, net.layers.add_shape(tokens).get_output(0))
    layer.set_input(3, stride)
    context = net.context(layer)

    assert run(context, tasks=torch.tensor([7.0]), tokens=random(3)).tolist() == [7, 7, 7]
    assert not executes(context, tasks=random(2), tokens=random(3))
    assert signatures_in(capfd.readouterr().err) == {"slice"}


def reshape(net, tensor, shape):
    layer = net.layers.add_shuffle(tensor)
    layer.reshape_dims = shape
    return layer


def multiply(net, left, right):
    plain = trt.MatrixOperation.NONE
    return net.layers.add_matrix_multiply(left, plain, right, plain)


BAD_DEFINITIONS = {
    "types Float and Half": lambda net, x: add(net, x, net.constant(random(2, 3).half())),
    "same number of dimensions": lambda net, x: add(net, x, net.constant(random(3))),
    "4 != 3 && 4 != 1 && 3 != 1": lambda net, x: add(net, x, net.constant(random(2, 4))),
    "would change volume 6 to 8": lambda net, x: reshape(net, x, (2, 4)),
    "no unique solution": lambda net, x: reshape(net, x, (-1, 4)),
    "violated: 3 != 2": lambda net, x: multiply(net, x, x),
    "out of bounds access on axis 1": lambda net, x: net.layers.add_slice(
        x, [0, 1], [2, 3], [1, 1]
    ),
    "indices must have type": lambda net, x: net.layers.add_gather(x, x, 0),
    "condition must have type Bool": lambda net, x: net.layers.add_select(x, x, x),
    "all concat input tensors": lambda net, x: net.layers.add_concatenation(
        [x, net.constant(random(2, 4))]
    ),
    "supported formats": lambda net, x: net.plugin("Gemm", [x, x], transb=1),
}


@pytest.mark.parametrize("reason", BAD_DEFINITIONS)
def test_a_layer_that_can_never_work_has_no_shape_and_does_not_build(net, capfd, reason):
    layer = BAD_DEFINITIONS[reason](net, net.input("x", 2, 3))

    assert layer.get_output(0).shape.__len__() == -1
    assert reason in capfd.readouterr().err
    assert net.serialized(layer) is None
    log = capfd.readouterr().err
    assert reason in log
    assert "stand-in" not in log


def test_the_build_tries_the_usual_shapes(net, capfd):
    layer = add(net, net.input("left", (1, 4, 9)), net.input("right", (1, 5, 9)))

    assert net.serialized(layer) is None
    assert "kOPT values for profile 0 violate shape constraints" in capfd.readouterr().err


def test_a_dynamic_input_needs_a_sound_profile(net, capfd):
    assert net.serialized(net.layers.add_identity(net.input("x", (1, 9, 4)))) is None
    assert "MIN <= OPT <= MAX" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ((9, 3), "Valid range for profile 0: [2, 3]..[8, 3]"),
        ((1, 3), "does not satisfy any optimization profiles"),
        ((4, 2), "Static dimension mismatch"),
        ((4,), "nbDims"),
    ],
)
def test_a_shape_outside_the_profile_is_refused(net, capfd, shape, reason):
    context = net.context(net.layers.add_identity(net.input("x", (2, 4, 8), 3)))

    assert not context.set_input_shape("x", shape)

    assert reason in capfd.readouterr().err
    assert context.get_tensor_shape("x") == [-1, 3]
    assert not context.execute_async_v3(0)


def test_axes_of_one_name_must_agree_even_if_no_layer_joins_them(net, capfd):
    first, second = net.input("first", ANY), net.input("second", ANY)
    first.set_dimension_name(0, "batch_size")
    second.set_dimension_name(0, "batch_size")
    context = net.context(net.layers.add_identity(first))

    assert executes(context, first=random(2), second=random(2))
    assert not executes(context, first=random(2), second=random(3))
    assert "Dimensions with name batch_size must be equal" in capfd.readouterr().err


def test_an_assertion_is_checked_though_no_output_needs_it(net, capfd):
    x = net.input("x", ANY)
    size = net.layers.add_shape(x).get_output(0)
    is_four = net.layers.add_elementwise(size, net.constant([4]), trt.ElementWiseOperation.EQUAL)
    net.layers.add_assertion(is_four.get_output(0), "four at a time")
    context = net.context(net.layers.add_identity(x))

    assert executes(context, x=random(4))
    assert not executes(context, x=random(5))
    assert "four at a time" in capfd.readouterr().err


def test_fixed_sizes_stay_known_beside_a_dynamic_one(net):
    """A release asserts on these sizes while it defines its network."""
    x = net.input("x", ANY, 6)
    sizes = net.layers.add_shape(x).get_output(0)
    tokens = net.layers.add_gather(sizes, net.constant(ints([0])), 0).get_output(0)
    wanted = net.layers.add_concatenation([tokens, net.constant([2, 3])]).get_output(0)
    layer = net.layers.add_shuffle(x)
    layer.set_input(1, wanted)

    assert layer.get_output(0).shape == [-1, 2, 3]
    assert run(net.context(layer), x=random(5, 6)).shape == (5, 2, 3)


def test_an_output_buffer_that_is_too_small_is_an_illegal_access(net):
    context = net.context(net.layers.add_identity(net.input("x", (1, 4, 2000))))

    with pytest.raises(RuntimeError, match="illegal memory access"):
        executes(context, x=random(1001))


@pytest.mark.parametrize("kept", [0, 100], ids=["empty", "cut"])
def test_a_damaged_engine_does_not_load(net, capfd, kept):
    engine = net.serialized(net.layers.add_identity(net.input("x", 2)))

    assert trt.Runtime(trt.Logger()).deserialize_cuda_engine(engine[:kept]) is None
    assert "Serialization assertion failed" in capfd.readouterr().err


GAPS = {
    "add_einsum": lambda net, x: net.layers.add_einsum([x], "ij->ji"),
    "first_transpose": lambda net, x: setattr(net.layers.add_shuffle(x), "first_transpose", [1, 0]),
    "tensorrt.Refitter": lambda net, x: trt.Refitter(None, None),
    "the MixtureOfExperts plugin": lambda net, x: net.plugin("MixtureOfExperts", [x]),
    "use_fp8=1": lambda net, x: net.plugin("Gemm", [x, x], use_fp8=1),
}


@pytest.mark.parametrize("name", GAPS)
def test_what_we_lack_is_named_and_never_ignored(net, capfd, name):
    with pytest.raises(NoStandIn, match=name):
        GAPS[name](net, net.input("x", 2, 3))
    assert signatures_in(capfd.readouterr().err) == {"no-stand-in"}
