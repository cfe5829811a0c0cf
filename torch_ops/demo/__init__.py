"""Train a small language model with PyTorch's embeddings and with ours, and compare the two."""
