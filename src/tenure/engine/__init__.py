"""The database side of a worker: claims, leases, roles and upkeep. It runs no code of the user's."""
