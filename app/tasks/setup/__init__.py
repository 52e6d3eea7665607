"""Setting up a territory from files of any kind, and what its outage forecast still lacks."""
