"""Authentication and authorization: users, roles and credentials."""
