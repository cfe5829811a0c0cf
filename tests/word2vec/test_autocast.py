"""What autocast does to word2vec_step_."""

import torch
from support.word2vec import Step, check_steps


def test_autocast_changes_nothing(device):
    with torch.autocast(device, torch.bfloat16):
        check_steps([Step()], device)
