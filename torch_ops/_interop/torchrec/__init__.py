"""What is behind `torch_ops.torchrec`. Nothing else imports this folder."""
