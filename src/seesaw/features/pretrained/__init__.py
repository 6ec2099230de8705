"""Pretrained text and image models, frozen or with their top blocks free to train."""
