"""The pages' fixtures, for the tests in which `kubedag dev` needs Airflow. The browser ends with this package."""

from ...pages.conftest import browser, dev, page, refusals

__all__ = ["browser", "dev", "page", "refusals"]
