"""Compiled models as data: in the cache, and as packages.

`recorder` writes a model's plans into an `archive`, and `restored` runs them from there. `model_cache` and `package`
decide which archive that is. What a restored model imports must stay small, because it is most of a warm start.
"""
