"""What became of an asset's update."""

from kubedag.web.models.base import Answer


class AssetUpdated(Answer):
    asset: str
    is_new: bool
    """False if the asset has had that key, so that nothing was done."""
    dags: list[str]
    """Those that took note of it. Each gets a run once all that it waits for has been updated."""
