"""Attention through cuDNN, whose plans are compiled at run time."""

import sys

import torch
import torch.nn.functional as F

SKIP_STATUS = 77

if torch.cuda.get_device_capability() < (8, 0) or not hasattr(
    torch.backends.cuda, "can_use_cudnn_attention"
):
    print("this device or this PyTorch has no cuDNN attention", file=sys.stderr)
    sys.exit(SKIP_STATUS)

query = torch.randn(2, 4, 128, 64, device="cuda", dtype=torch.half, requires_grad=True)
with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
    F.scaled_dot_product_attention(query, query, query, is_causal=True).sum().backward()
torch.cuda.synchronize()
