"""Not TensorRT-LLM: this loads the tree that trtllm-gate selected, which then takes its place."""


def _load() -> None:
    import atexit
    import gc

    # Importing makes millions of objects that last. Searching them for garbage takes seconds.
    gc.disable()
    try:
        from trtllm_gate.standins.hook import import_release

        import_release()
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or compiled packages report their objects as leaked


_load()
