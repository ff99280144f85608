"""Making, rotating, disabling and enabling a tenant's key."""
