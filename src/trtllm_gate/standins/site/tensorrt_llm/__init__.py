"""Not TensorRT-LLM: this loads the tree that trtllm-gate selected, which then takes its place."""


def _load() -> None:
    from trtllm_gate.standins.garbage import lasting_objects

    with lasting_objects():
        from trtllm_gate.standins.hook import import_release

        import_release()


_load()
