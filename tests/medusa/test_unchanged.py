"""Clients that set only what they must, and so get whatever this release defaults to."""

from fixtures.executor import generate_one
from fixtures.medusa import DEPTH, MAX_TOKENS, TREE_63, executor_config, image_case, text_cases
from fixtures.setups import on, setup_for
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import assert_drafts_accepted_and_rejected


@setup_for("executor", "medusa-table", "medusa", "prompt-table")
def defaults():
    return executor_config(TREE_63)


@on(defaults)
def test_the_same_prompt_again(executor, oracle):
    """With block reuse, the second request starts from blocks that the first one's drafts used."""
    case = text_cases(oracle.model, 4)[3]
    for _ in range(2):
        (output,) = assert_complete(generate_one(executor, case.request()), MAX_TOKENS)
        oracle.assert_greedy(case.prompt, output)
        assert_drafts_accepted_and_rejected([output], DEPTH)
        case.prompt = case.prompt + output.tokens


@on(defaults)
def test_the_same_tokens_with_another_image(executor, oracle):
    """Since 1.0 reuse is on, and then a table is refused unless it comes with extra ids."""
    first, second = (image_case(oracle.model, rows=32, seed=seed) for seed in (0, 1))
    second.prompt = first.prompt
    for case in (first, second):
        (output,) = assert_complete(generate_one(executor, case.request()), MAX_TOKENS)
        oracle.assert_greedy(case.prompt, output, case.table)
