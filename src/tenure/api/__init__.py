"""What programs call. `tenure` exports the public names."""
