"""Retune a StyleGAN2 pickle from a few hand sketches."""
