import pytest
import torch

from sketch_plugin import UserError, latents
from sketch_plugin.models import load_generator, read_model
from tests import tiny
from tests.host import processes

from .helpers import apart, read, refusal, sketchgan, write_tuned


@pytest.mark.parametrize("c_dim", [0, 3])
@pytest.mark.parametrize("mix", [0, 0.3, 1])
def test_a_pickle_blended_in_w_gives_exactly_the_blended_w(mix, c_dim, tmp_path):
    source = tiny.write_model(tmp_path / "source.pkl", c_dim=c_dim)
    pair = [write_tuned(source, tmp_path / f"{seed}.pkl", seed) for seed in (1, 2)]
    path = latents.save_blend(pair, tmp_path, mix)
    z, labels = torch.randn(30, 8), torch.eye(3).repeat(10, 1)
    first, second, blended = (load_generator(m).mapping(z, labels, 0.7) for m in (*pair, path))
    torch.testing.assert_close(blended, first.lerp(second, mix), atol=1e-4, rtol=0)
    assert not tiny.changed(tiny.weights(source, "D"), tiny.weights(path, "D"))


def test_a_pickle_blended_in_weights_has_a_fresh_w_avg(tiny_model, tuned_model, tmp_path):
    flags = ["--network", tiny_model, "--network", tuned_model, "--outdir", tmp_path]
    flags += ["--pickle", "--space=weights", "--mix=0.25"]
    sketchgan("blend", *flags)
    path = tmp_path / "network-blend-weights-0.25.pkl"
    first, second, blended = map(tiny.weights, (tiny_model, tuned_model, path))
    for name in first.keys() - {"mapping.w_avg"}:
        torch.testing.assert_close(blended[name], first[name].lerp(second[name], 0.25))
    w = load_generator(path).mapping.w(torch.randn(20_000, 8), None)
    torch.testing.assert_close(blended["mapping.w_avg"], w.mean(0), atol=0.05, rtol=0)
    assert "exists" in refusal("blend", *flags)


@pytest.mark.parametrize("space", ["w", "weights"])
def test_the_sheet_shows_what_the_pickle_makes(space, tiny_model, tuned_model, tmp_path):
    pair, options = [tiny_model, tuned_model], {"seeds": [0, 1], "trunc": 0.7}
    sheet = read(latents.blend(pair, tmp_path, mixes=[0, 0.4], space=space, **options))[-128:]
    saved = latents.save_blend(pair, tmp_path, 0.4, space=space)
    alone = read(latents.blend([saved, saved], tmp_path, mixes=[0], **options))[-128:]
    assert abs(sheet[:, 64:] - alone).mean() < 1 < abs(sheet[:, :64] - alone).mean()


def test_the_host_draws_from_a_blend(host_checkout, tiny_model, tuned_model, tmp_path):
    path = latents.save_blend([tiny_model, tuned_model], tmp_path)
    flags = ["--network", path, "--seeds=0", "--outdir", tmp_path / "host"]
    processes.sketchgan("run", host_checkout / "generate.py", *flags)
    ours = read(*latents.generate(path, tmp_path, [0]))
    assert apart(read(tmp_path / "host" / "seed0000.png"), ours) <= 2


def test_models_that_do_not_go_together_are_refused(tiny_model, classes_model, tmp_path):
    snapshot = read_model(tiny_model)
    generator = snapshot.generator()
    generator.synthesis.b8.conv0.weight[0, 0, 0, 0] += 0.01
    (tmp_path / "other.pkl").write_bytes(snapshot.updated(generator).to_bytes())
    deeper = latents.save_blend([tiny_model, tiny_model], tmp_path)
    for pair, options, message in [
        ([tiny_model, tmp_path / "other.pkl"], {}, r"differ in synthesis\.b8\.conv0\.weight"),
        ([tiny_model, classes_model], {}, "differ"),
        ([tiny_model, deeper], {"space": "weights"}, "different shapes"),
        ([tiny_model], {}, "two models"),
    ]:
        for function in (latents.blend, latents.save_blend):
            with pytest.raises(UserError, match=message):
                function(pair, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("mix", ["2", "nan", "half", "0.5,7"])
def test_bad_shares_are_refused(mix, tiny_model, tmp_path):
    flags = ["--network", tiny_model] * 2 + ["--outdir", tmp_path, "--mix", mix, "--pickle"]
    assert "--mix" in refusal("blend", *flags)
    assert not list(tmp_path.iterdir())
