from trtllm_gate.services import servers
from trtllm_gate.services.command import parse_command
from trtllm_gate.services.limits import why_not_testable
from trtllm_gate.services.service import Deployment, ServerService

PASTED = """CUDA_VISIBLE_DEVICES=3 TLLM_X=1 mpirun -n 1 trtllm-serve org/model --host 0.0.0.0
    --max_batch_size 256 --kv_cache_free_gpu_memory_fraction 0.9 --set max_seq_len=99999
    --tool_parser qwen3 --trust_remote_code --otlp_traces_endpoint http://collector"""
OPTIONS = {
    "max_num_tokens": "1024",
    "cuda_graph_config": {"batch_sizes": [1, 16, 64, 256]},
    "kv_cache_config": {"dtype": "fp8", "kv_events_config": {}},
}
DEPLOYMENT = Deployment(parse_command(PASTED), "org/model", OPTIONS)
SERVICE = ServerService("chat", {"": DEPLOYMENT})


def test_sizes_are_lowered_and_nothing_leaves_the_machine():
    fit = servers.for_requests(SERVICE, DEPLOYMENT)
    assert " ".join(word for flag in fit.flags for word in flag.words) == (
        "--tool_parser qwen3 --max_batch_size 32 --max_seq_len 4096 --max_num_tokens 1024"
    )
    assert fit.command.variables == (("TLLM_X", "1"),)
    assert fit.options == {
        "max_batch_size": 32,
        "max_seq_len": 4096,
        "max_num_tokens": 1024,
        "cuda_graph_config": {"batch_sizes": [1, 16, 32]},
        "kv_cache_config": {"dtype": "fp8", "max_tokens": 32768, "free_gpu_memory_fraction": 0.1},
    }
    assert OPTIONS["cuda_graph_config"]["batch_sizes"][-1] == 256


def test_the_server_that_shows_the_capacity_keeps_every_size():
    fit = servers.for_its_capacity(SERVICE, DEPLOYMENT)
    assert fit.options["kv_cache_config"] == {"dtype": "fp8"}
    assert (fit.settings["max_batch_size"], fit.settings["free_gpu_memory_fraction"]) == (
        "256",
        "0.9",
    )


def test_it_says_what_it_changed():
    said = " ".join(servers.changes(SERVICE, DEPLOYMENT))
    for words in (
        "max_batch_size 32 (yours: 256)",
        "mpirun",
        "CUDA_VISIBLE_DEVICES",
        "otlp",
        "dtype",
    ):
        assert words in said
    assert "max_num_tokens" not in said
    assert "collector" not in said


def test_a_setting_that_cannot_be_tested():
    def reason(flags, own_weights=False):
        deployment = Deployment(parse_command(f"trtllm-serve m {flags}"), "m")
        config = {"num_attention_heads": 4, "num_hidden_layers": 2}
        return why_not_testable(deployment, config, own_weights, "ask")

    assert reason("--tp_size 4 --backend pytorch --max_beam_width 1") is None
    assert reason("--tp_size 8", own_weights=True) is None
    for flags in (
        "--tp_size 8",
        "--backend trt",
        "--grpc",
        "--max_beam_width 2",
        "--server_role x",
    ):
        assert reason(flags)
