"""Run in a real checkout: the host's metrics on given features, and its path lengths on given z."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch

from sketch_plugin.hooks.host.cures import apply_cures


def main(folder):
    sys.path.insert(0, str(Path.cwd()))
    apply_cures()
    import legacy
    from metrics import frechet_inception_distance as fid
    from metrics import kernel_inception_distance as kid
    from metrics import metric_utils, perceptual_path_length, precision_recall

    def statistics(features):
        kept = metric_utils.FeatureStats(capture_all=True, capture_mean_cov=True)
        kept.append_torch(features)
        return lambda **_: kept

    real, fake, z, vgg = torch.load(folder / "inputs.pt")
    metric_utils.compute_feature_stats_for_dataset = statistics(real)
    metric_utils.compute_feature_stats_for_generator = statistics(fake)
    options = SimpleNamespace(rank=0, num_gpus=1, device="cpu")
    with (folder / "model.pkl").open("rb") as file:
        generator = legacy.load_network_pkl(file)["G_ema"]
    sampler = perceptual_path_length.PPLSampler(
        generator, {}, 1e-4, "w", "end", False, torch.jit.load(vgg)
    )
    with patch("torch.randn", lambda *_, **__: z):
        lengths = sampler(torch.zeros(len(z) // 2, 0))
    results = {
        "fid": fid.compute_fid(options, None, None),
        "kid": kid.compute_kid(options, None, None, 3, 1000),
        "pr": precision_recall.compute_pr(options, None, None, 3, 100, 100),
        "lengths": lengths.tolist(),
    }
    (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
