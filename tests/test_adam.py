import pytest
import torch

from sketch_plugin.adam import Adam


@pytest.mark.parametrize("momentum", [0.5, 0.0])
def test_it_equals_torchs_even_when_a_gradient_is_missing(momentum, device):
    torch.manual_seed(0)
    ours = [torch.randn(5, 3, device=device, requires_grad=True) for _ in range(2)]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    adam, reference = (
        Adam(ours, (momentum, 0.9), 0.1),
        torch.optim.AdamW(theirs, 0.01, (momentum, 0.9), 1e-8, 0.1),
    )
    for step in range(6):
        for weights in (ours, theirs):
            sum(weight.sin().sum() for weight in weights[: 1 + step % 2]).backward()
        adam.step(0.01)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours, theirs)
    assert ("means" in adam.state_dict()) == bool(momentum)
