"""The numbered situation report: one content model, rendered as HTML or as a Word file."""
