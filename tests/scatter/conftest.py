import torch

# PyTorch Geometric cannot be imported on a torch without TorchScript.
collect_ignore = [] if hasattr(torch.jit, "script") else ["test_networks.py"]
