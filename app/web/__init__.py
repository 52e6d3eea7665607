"""HTTP infrastructure: shared state, dependencies, middleware, authorization and sign-in."""
