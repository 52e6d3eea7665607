"""Files served or read as they are, installed as `app.static`."""
