"""A network of TensorRT's layers: what each accepts and gives, and its evaluation in torch.

A layer's rules are applied three times, as TensorRT applies them: while the network is defined,
when some sizes are unknown; at the build, with each profile's usual sizes; and before each step.
"""
