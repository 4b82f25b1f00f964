import torch


def distances(features):
    features = features.to(torch.float16)
    return torch.cdist(features, features)
