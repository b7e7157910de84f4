"""What became of an asset's update."""

from kubedag.web.models.base import Answer


class AssetUpdated(Answer):
    asset: str
    is_new: bool
    """False if the asset has had that key, so that nothing was done."""
    dags: list[str]
    """Those that took note of it. Each gets a run once all that it waits for has been updated."""
    paused_dags: list[str]
    """Those that are paused under Airflow's rules. It starts no run of them, but their next runs get it too."""
