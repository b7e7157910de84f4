"""The custom resources: their models, their validation and the CRDs made from them."""
