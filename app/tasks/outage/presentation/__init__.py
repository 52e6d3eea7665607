"""Text, table columns and map graphics that the Storms page and the report share.

The API serves the report, so nothing in this package may import Dash.
"""
