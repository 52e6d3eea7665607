"""The published method of Liu Hongbo et al.: outlier cleaning, then a random forest.

docs/methods.md lists the choices made where the paper gives no detail.
"""
