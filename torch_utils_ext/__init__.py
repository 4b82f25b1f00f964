"""Fast StyleGAN2 on torch: networks, fused ops and pickles. Knows nothing of sketches."""
